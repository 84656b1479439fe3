/*
 * The values of a `--by` field that take the most time, out of a stream with any number of them.
 *
 * Up to HEAVY_VALUES_TRACKED values have exact figures. When one more comes, the lighter half are
 * forgotten, as in Misra and Gries's algorithm. A value that comes back starts again from nothing,
 * so its figures can be short: by at most the *error*, which is never more than the time of all
 * calls over half of HEAVY_VALUES_TRACKED. For events, read "count" for "time".
 */
#pragma once

#include "snapshot/splits.h"

enum {
    HEAVY_VALUES_TRACKED = 4096
};

struct heavy_values *heavy_values_create(void);
void heavy_values_destroy(struct heavy_values *values);

/* Adds a completed call, or with a `duration_ns` of UNKNOWN an event. Copies `value`. */
void heavy_values_add(struct heavy_values *values, const struct value *value, int64_t duration_ns,
                      int64_t self_ns);
int64_t heavy_values_error(const struct heavy_values *values);

/*
 * The heaviest SPLITS_KEPT values, the most frequent first, and then "(other)" if any call is left.
 * `exact` are the splits of calls that were not added, because their values are counted elsewhere.
 * `rest` are the figures of all other calls, added or not. The list is in `arena`.
 */
struct splits heavy_values_list(struct heavy_values *values, struct splits exact,
                                const struct figures *rest, struct arena *arena);
