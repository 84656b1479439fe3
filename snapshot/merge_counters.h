/*
 * Adding up counters, for merge.c. Totals and measurements add up, and so does the time that they
 * cover. A gauge becomes the mean of all its readings. Percentiles cannot be added, and are lost.
 */
#pragma once

#include "base/table.h"
#include "snapshot/snapshot.h"

/* Zeroed is empty. */
struct counter_sums {
    struct arena *arena;
    struct table counters, series;
};

void counter_sums_add(struct counter_sums *sums, const struct snapshot *snapshot);
/* Gives `result` the counters in order of name, with ids from `first_id` up. */
void counter_sums_put(const struct counter_sums *sums, struct snapshot *result, uint32_t first_id);
void counter_sums_finish(struct counter_sums *sums);
