/* Comparing events that are split by one field: a cache's hits and misses, for each cache. */
#pragma once

#include "snapshot/snapshot.h"

/*
 * Of all events of its category that have the value of `split`, since `before`, the share that are
 * `event`. UNKNOWN unless another is split by the same field, and the value's count is known in
 * each. `before` may be NULL.
 */
double event_ratio(struct arena *arena, const struct event *event, const struct split *split,
                   const struct snapshot *now, const struct snapshot *before);
