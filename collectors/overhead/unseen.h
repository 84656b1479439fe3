/*
 * Bounds on the calls that sampled rows make while their probes are out. The rate within a turn is
 * no guide: probes can slow a hot loop to a fraction of its speed. There are two better ones.
 *
 * By the clock: where a counting turn costs little, it hardly changes the rate.
 *
 * By CPU time: a thread's calls in a counting turn, over its CPU time less what the probes cost,
 * give its calls for each second of its own work. The watcher's samples tell how much work it does
 * in all. That needs the cost of a probe, so it holds only while the work between two calls is not
 * much less. Where counting all rows is too dear for that, one is counted, and the others follow
 * from their ratios to it in timing turns.
 *
 * If neither holds, or the load comes in bursts, there is no upper bound. If a thread also computes
 * for long stretches without calls, the lower bound is only what was counted.
 */
#pragma once

#include "collectors/overhead/meter.h"

#include <sys/types.h>

struct turn {
    enum turn_phase phase;
    int64_t length_ns, cost_ns;
    int64_t cpu_ns;     /* of the whole target */
    double alarm_share; /* of the alarm that ended it; 0 if none did */
    bool saw_burst;     /* a thread's last moments in it were far denser than the rest */
};

struct unseen_estimator *unseen_create(struct meter *meter);
void unseen_destroy(struct unseen_estimator *estimator);

/* Call it before more rows are held back, for an alarm of this share. */
void unseen_start_over(struct unseen_estimator *estimator, double alarm_share);
/* Whether the next counting turn is to take this row. */
bool unseen_counts(const struct unseen_estimator *estimator, const struct live_row *row);
void unseen_on_turn(struct unseen_estimator *estimator, const struct turn *turn);
void unseen_on_usage(struct unseen_estimator *estimator, pid_t tid,
                     const struct pd_thread_usage *usage);
/* Adds the calls that held-back rows have made since the last time. */
void unseen_accrue(struct unseen_estimator *estimator, int64_t now_ns);

/* As of the last accrual. */
struct unseen unseen_of(const struct unseen_estimator *estimator, const struct live_row *live);
