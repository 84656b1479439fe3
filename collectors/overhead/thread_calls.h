/*
 * Estimating how many calls a thread made while its probes were out, as a pure function. Counting
 * turns show its calls for each second of CPU time, or for each byte that it reads and writes. That
 * is multiplied by all the work that the thread has done.
 */
#pragma once

#include "collectors/overhead/turn_sums.h"

/* What a probe can cost a real program, over its cost in the calibration. It also disturbs caches
 * and predictors there, so that the work after it takes longer. */
#define LEAST_COST_FACTOR 0.85
#define LIKELY_COST_FACTOR 1.12
#define MOST_COST_FACTOR 1.5

struct call_estimate {
    double least, likely, most; /* `most` may be infinite */
    bool is_good;               /* `likely` should be within a quarter of the truth */
};

/* `all` is the sum over all threads, which stands in if too little was seen of this one. */
struct call_estimate thread_calls_estimate(const struct counted *own, const struct counted *all,
                                           struct work work, double emulated_hit_ns);
/* Whether it reads or writes often enough for that to show its progress. */
bool thread_calls_go_by_io(const struct counted *counted);
