/* Pure statistics over one or two snapshots. Unknown is negative, never zero. */
#pragma once

#include "snapshot/figures.h"
#include "snapshot/sampling.h"

/* A row over a stretch of time. */
struct summary {
    int64_t calls, completed;
    struct estimate rate; /* calls a second */
    struct estimate busy; /* time inside it over time passed: above 1 with several threads */
    bool sampled;         /* the counts and sums are of only the calls that were seen */
    bool max_at_least;    /* a call that was not timed took this long, or may have taken longer */
    enum accuracy count_accuracy; /* its row's, which holds for `calls` and `rate` */
    int64_t found_calls, found_ns;
    int64_t total_ns, self_ns;
    int64_t mean_ns, min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
    int64_t probe_cost_ns; /* in each call's time: take it off for net times */
    bool near_floor;       /* the times say more about the probes than about the function */
};

/* `row` belongs to `now`. With a NULL `before`, the stretch starts at attach. */
struct summary row_summarize(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before);
/* A split, a step or a thread's share of `row`. `old` is that part in `before`, or NULL. */
struct summary row_summarize_part(const struct row *row, const struct figures *part,
                                  const struct figures *old, const struct snapshot *now,
                                  const struct snapshot *before);
/* The time of the calls that were seen or found. */
int64_t summary_known_ns(const struct summary *summary);

/* The mean of calls from several rows, in which a sampled row weighs as all its calls do. Zeroed is
 * ready for use. */
struct weighted_mean {
    double sum_ns, weight;
};

void weighted_mean_add(struct weighted_mean *mean, int64_t mean_ns, struct estimate rate);
int64_t weighted_mean_ns(const struct weighted_mean *mean);

/* The longest call since attach, timed or found. */
int64_t row_max_ns(const struct row *row);
/* That call was found, so its time is a lower bound. */
bool row_max_is_found(const struct row *row);
int64_t event_count_since(const struct event *event, const struct snapshot *before);
/* What probes add to a call: the floor, and the nested probes of the calls since `old`. That is the
 * row in an earlier snapshot; if it is NULL or no call has completed since, all calls count. */
int64_t row_probe_cost_ns(const struct row *row, const struct row *old);
/* The mean less the floor and the cost of nested probes. */
int64_t row_net_mean_ns(const struct row *row);
int64_t step_since_start_mean_ns(const struct step *step);

/* Probes inside it added a quarter of its time or more. */
bool slow_call_is_inflated(const struct slow_call *call);

/* The overhead guard has kept its probes out, so its counts are not of all calls. */
bool row_is_sampled(const struct row *row);
bool event_is_sampled(const struct event *event);
