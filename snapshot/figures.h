/* Arithmetic on counts, sums and buckets. Unknown is negative, never zero. */
#pragma once

#include "snapshot/snapshot.h"

/* The nearest-rank quantile (0 to 1) of the completed calls, kept between min_ns and max_ns. */
int64_t figures_quantile_ns(const struct figures *figures, double quantile);
int64_t figures_mean_ns(const struct figures *figures);

/*
 * What happened after `before`, which may be NULL, with its buckets in `arena`. `in_flight` is the
 * present number. The extremes are exact where they changed, and otherwise come from the buckets.
 */
struct figures figures_since(struct arena *arena, const struct figures *now,
                             const struct figures *before);
/* The same without allocating: `room` has space for as many buckets as `now` has. */
struct figures figures_since_into(struct bucket *room, const struct figures *now,
                                  const struct figures *before);
/* The sum of two, bucket by bucket. Buckets that overlap without being equal become one. */
struct figures figures_add(struct arena *arena, const struct figures *a, const struct figures *b);

/* Unknown if either is. Stops at INT64_MAX. */
int64_t count_add(int64_t a, int64_t b);
/* Unknown if either is. Stops at 0. */
int64_t count_since(int64_t now, int64_t before);

/* Its calls were counted and none was timed, so its time is unknown rather than zero. */
bool figures_only_counted(const struct figures *figures);
