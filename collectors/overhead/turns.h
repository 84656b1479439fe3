/*
 * The schedule of sampling, as pure functions: when the guard begins and ends a turn.
 *
 *     rest -> timing turn -> draining -> rest -> counting turn -> rest -> ...
 *
 * A turn ends with the BPF program's alarm, which means that it has cost as much as it may. If a
 * counting turn and then a timing turn both pass without one, the probes fit within the limit, and
 * sampling ends.
 */
#pragma once

#include "base/clock.h"
#include "collectors/rows/live_row.h"

#define LONGEST_COUNTING_NS (500 * NS_PER_MS)

struct turns {
    bool is_sampling, in_turn;
    enum turn_phase phase, next_phase;
    int64_t since_ns; /* when the present phase or rest began */
    int64_t least_rest_ns, longest_counting_ns;
};

struct turn_news {
    int64_t now_ns;
    int64_t pay_off_ns; /* how long a rest brings the average cost under the limit */
    bool has_alarm;
    bool needs_exits; /* a call is open that only its exit probes can end */
};

enum turn_step {
    STEP_WAIT,
    STEP_BEGIN_TURN,
    STEP_END_TURN,
    STEP_GO_ON_TO_TIMING, /* counting was so cheap that no rest is needed */
    STEP_END_SAMPLING,
};

enum turn_step turns_next_step(const struct turns *turns, struct turn_news news);
/* When to ask that again, unless an alarm comes first. */
int64_t turns_due_ns(const struct turns *turns, struct turn_news news);
