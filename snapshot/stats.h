/* Pure statistics over one or two snapshots. Unknown is negative, never zero. */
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

/* A row over a stretch of time. */
struct summary {
    int64_t calls, completed;
    double rate;    /* calls a second */
    double busy;    /* time inside it over time passed: above 1 with several threads */
    bool estimated; /* rate and busy are scaled up from the time that it was probed */
    int64_t total_ns, self_ns;
    int64_t mean_ns, min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
    int64_t probe_cost_ns; /* in each call's time: take it off for net times */
    bool near_floor;       /* the times say more about the probes than about the function */
};

/* `row` belongs to `now`. With a NULL `before`, the stretch starts at attach. */
struct summary row_summarize(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before);
/* Only the `rate` of row_summarize, which is much cheaper. */
double row_rate(const struct row *row, const struct snapshot *now, const struct snapshot *before);
int64_t event_count_since(const struct event *event, const struct snapshot *before);
/* Events a second, on the same terms. */
double event_rate(const struct event *event, const struct snapshot *now,
                  const struct snapshot *before);
/* What probes add to a call: the floor, and the nested probes of the calls since `old`. That is the
 * row in an earlier snapshot; if it is NULL or no call has completed since, all calls count. */
int64_t row_probe_cost_ns(const struct row *row, const struct row *old);
/* The mean less the floor and the cost of nested probes. */
int64_t row_net_mean_ns(const struct row *row);
int64_t step_since_start_mean_ns(const struct step *step);

/* The overhead guard has kept its probes out, so its counts are not of all calls. */
bool row_is_sampled(const struct row *row);
bool event_is_sampled(const struct event *event);
/* Its calls were counted and none was timed, so its time is unknown rather than zero. */
bool figures_only_counted(const struct figures *figures);
