/*
 * Measures what a probe costs on this machine, by running the real BPF program on a process of our
 * own.
 *
 * A CPU that is shared or throttled changes its speed by a half and more within seconds. So on a
 * few calls, picked at random, the BPF program also runs a speed test: it times a fixed piece of
 * work on the target's own CPU. Costs are scaled by its latest results.
 */
#pragma once

#include "collectors/kernel/calibrate.h"
#include "collectors/kernel/features.h"
#include "collectors/kernel/hit_costs.h"
#include "collectors/maps/maps.h"
#include "collectors/target/journal.h"

struct calibration_request {
    struct maps *maps; /* loaded, and without rows so far */
    struct journal *journal;
    struct features features;
    struct link_closer *closer;
    struct costs *costs; /* the result */
};

/* Returns the process that it has used, or NULL, for the caller to destroy. After a failure, the
 * costs are unknown and the journal says why. */
struct calibrator *costs_measure(const struct calibration_request *request);

/* Takes in the latest speed tests. Returns whether the cost of a hit has changed. */
bool costs_follow_cpu_speed(struct costs *costs, const struct maps *maps);
