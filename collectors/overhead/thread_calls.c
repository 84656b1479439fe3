#include "collectors/overhead/thread_calls.h"

#include "base/clock.h"

#include <math.h>

#define LEAST_COST_NS NS_PER_MS
/* A slowed server takes larger batches, which changes its work for each call by up to this. */
#define BATCHING 1.15
/* Past this much cost for each unit of work, an error in the cost outweighs the work. */
#define MOST_COST_OVER_WORK 2
/* A hit that costs over this times an emulated one is a single step through a hypervisor. Its cost
 * does not follow the speed tests, and can be off by a quarter. */
#define DEAR_STEP 3
#define MOST_STEP_COST_OVER_WORK 1
/* Where bytes give more than this times the most that CPU time does, neither is believed. */
#define MOST_IO_EXCESS 1.5
/* Fewer are too coarse a measure of progress. */
#define FEWEST_STEPS_WITH_IO 8

/* Infinite if the probes can have taken all of the time. */
static double calls_in(const struct counted *counted, double cost_factor, double cpu_ns)
{
    double work_ns = counted->cpu_ns - counted->cost_ns * cost_factor;
    return work_ns > 0 ? counted->calls / work_ns * cpu_ns : INFINITY;
}

bool thread_calls_go_by_io(const struct counted *counted)
{
    return counted->steps_with_io >= FEWEST_STEPS_WITH_IO;
}

struct call_estimate thread_calls_estimate(const struct counted *own, const struct counted *all,
                                           struct work work, double emulated_hit_ns)
{
    const struct counted *counted = own->cost_ns >= LEAST_COST_NS ? own : all;
    if (counted->cost_ns < LEAST_COST_NS || counted->cpu_ns <= 0)
        return (struct call_estimate){0, 0, INFINITY, false};
    if (work.cpu_ns <= 0)
        return (struct call_estimate){.is_good = true};
    struct call_estimate estimate = {
        /* Probes need not slow it at all: a thread that polls just has less time left to poll. */
        .least = calls_in(counted, 0, work.cpu_ns) / BATCHING,
        .likely = calls_in(counted, LIKELY_COST_FACTOR, work.cpu_ns),
        .most = calls_in(counted, MOST_COST_FACTOR, work.cpu_ns) * BATCHING,
    };
    double cost_ns = counted->cost_ns * LIKELY_COST_FACTOR;
    bool has_dear_steps = counted->cost_ns > DEAR_STEP * emulated_hit_ns * counted->calls;
    double most_ratio = has_dear_steps ? MOST_STEP_COST_OVER_WORK : MOST_COST_OVER_WORK;
    estimate.is_good = cost_ns <= most_ratio * (counted->cpu_ns - cost_ns);
    /* The bytes that a server reads and writes show its progress whatever the probes cost. If they
     * go on at their own pace, they give less than CPU time does. More may be right, since the
     * kernel reports late what a hypervisor takes, and some of it passes for work. */
    if (thread_calls_go_by_io(counted)) {
        double by_io = counted->calls / counted->io_bytes * work.io_bytes;
        bool is_plausible = by_io <= estimate.most * MOST_IO_EXCESS;
        double least_if_slowed = calls_in(counted, LEAST_COST_FACTOR, work.cpu_ns) / BATCHING;
        estimate.most = MAX(estimate.most, by_io * BATCHING);
        if (is_plausible && by_io >= least_if_slowed)
            return (struct call_estimate){estimate.least, by_io, estimate.most, true};
        estimate.is_good &= is_plausible;
    }
    estimate.likely = estimate.is_good ? estimate.likely : estimate.least;
    return estimate;
}
