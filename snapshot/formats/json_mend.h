/*
 * A file may have only the basic keys, and a tool may have filtered or reordered its lists. These
 * functions restore what the model promises, from what the file does say.
 */
#pragma once

#include "snapshot/formats/json_values.h"
#include "snapshot/shape.h"

/* For each struct once it has been read from `json`. */
void mend_item(const struct shape *shape, void *item, const json_t *json);
/* Ids, order and references, once everything has been read. */
bool mend_snapshot(struct reader *reader, struct snapshot *snapshot);
