/*
 * Estimating the calls that sampled rows make while their probes are out. The rate within a turn
 * cannot simply be scaled up, since probes can slow a hot loop to a fraction of its speed. There
 * are two better ways.
 *
 * By the clock: if a counting turn costs little, it hardly changes the rate, and that rate is used.
 * That takes a target which gets the CPU time that it asks for.
 *
 * By work: take a thread's calls in a counting turn, and its CPU time less the cost of the probes.
 * That gives its calls for each second of its own work, and the watcher's samples tell how much it
 * works in all (thread_calls.h). The cost of a probe is only an estimate, so this fails for a
 * function that takes much less time than a probe. If counting every row would cost too much, one
 * row is counted, and the others follow from their ratios to it in timing turns.
 *
 * The result is a range. It has no upper end if neither way holds, or if the load comes in bursts.
 * If a thread also computes for long stretches without calls, the lower end is only the calls that
 * were counted.
 */
#pragma once

#include "collectors/overhead/meter.h"

#include <sys/types.h>

struct turn {
    enum turn_phase phase;
    int64_t ended_ns, length_ns, cost_ns;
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
void unseen_on_counting_begun(struct unseen_estimator *estimator, int64_t began_ns);
void unseen_on_turn(struct unseen_estimator *estimator, const struct turn *turn);
void unseen_on_usage(struct unseen_estimator *estimator, pid_t tid,
                     const struct pd_thread_usage *usage);
/* Adds the calls that held-back rows have made since the last time. */
void unseen_accrue(struct unseen_estimator *estimator, int64_t now_ns);

/* As of the last accrual. */
struct unseen unseen_of(const struct unseen_estimator *estimator, const struct live_row *live);
