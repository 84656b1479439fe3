/*
 * From the calls that probes saw to all the calls of a row, over a stretch of time that runs from
 * `before` (NULL for attach) to `now`.
 *
 * While a row's probes are out, the collector keeps bounds on the calls that it misses. The calls
 * under LONG_CALL_NS that it saw are a sample, so their time is scaled up, less the probes' own
 * part of it. Longer calls are all known, timed or found, so theirs is added as it is.
 */
#pragma once

#include "snapshot/estimate.h"
#include "snapshot/snapshot.h"

#define LONG_CALL_NS INT64_C(100000000)

/* Calls or events a second. */
struct estimate row_rate(const struct row *row, const struct snapshot *now,
                         const struct snapshot *before);
struct estimate event_rate(const struct event *event, const struct snapshot *now,
                           const struct snapshot *before);

/* The found calls since `old`, which is the row in an earlier snapshot or NULL. No histogram. */
struct figures row_found_since(const struct row *row, const struct row *old);

struct sampling {
    bool sampled;       /* false if the figures are of all calls */
    int64_t stretch_ns; /* as much of the stretch as the row was there for */
    int64_t seen_calls;
    struct figures found;
    struct estimate calls, time_ns; /* of all calls */

    struct estimate short_scale; /* from the measured time of short calls to that of all of them */
    double short_mean_ns;
    bool timed_long_calls;
};

struct sampling row_sampling(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before);

/* For a split, step, thread or call path of the row: all its calls, from those that were seen. */
struct estimate sampling_part_calls(const struct sampling *sampling, int64_t seen_calls);
/* Likewise their time, without found calls. `part` needs no histogram and no extremes. */
struct estimate sampling_part_time_ns(const struct sampling *sampling, const struct figures *part);
/* An amount over the stretch, for each `unit_ns` of it. */
struct estimate sampling_per(const struct sampling *sampling, struct estimate amount,
                             int64_t unit_ns);
