/*
 * What a row's fields can be chosen from. Where there are no names from the source, as for an
 * event, the arguments are offered by their places, each as a few types: `arg0.i32`, `return.hex`.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "snapshot/row_edits.h"

bool parameters_exist(const struct live_row *row);
/* The level below `path`, for the caller to release by its arena. `source` has the row's fields: it
 * is the row itself, or a span's first point. */
const struct parameter_listing *parameters_of_row(uint32_t row_id, const struct live_row *source,
                                                  const char *path);
/* Appends the field for a parameter's path, unless the rule has it. */
void parameters_add_field(struct probe_rule *rule, const char *path, struct arena *arena);
/* Binds the rule's fields to the row's function. One that is wrong is left `missing`. */
void parameters_bind(struct probes *probes, const struct live_row *row, struct probe_rule *rule);
