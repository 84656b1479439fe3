/*
 * The splits of each row, from two sources: the kernel's own figures for a row's first values, and
 * a record for each call with any other value. See bpf/splits.bpf.h and snapshot/heavy_values.h.
 */
#pragma once

#include "collectors/in_flight/open_calls.h"
#include "snapshot/splits.h"

struct row_splits *row_splits_create(struct live_rows *live_rows, struct open_calls *open_calls);
void row_splits_destroy(struct row_splits *splits);

/* A ring_handler for the kernel's split records. */
void row_splits_on_record(void *splits, const void *record, size_t size);
/* Takes note of the values that the kernel has met since the last time. */
void row_splits_refresh(struct row_splits *splits);
/* Sets `*error` to the most by which a value's weight can be short. */
struct splits row_splits_list(struct row_splits *splits, const struct live_row *row,
                              struct arena *arena, int64_t *error);
