/* What a probe costs on this machine, measured with the real program on a process of our own. */
#pragma once

#include "collectors/kernel/calibrate.h"

struct engine;

struct costs {
    bool known;
    int64_t call_ns[SHAPE_COUNT];  /* to the target, for one timed call of each shape */
    int64_t floor_ns[SHAPE_COUNT]; /* what that call then reads */
};

/* Fills the engine's costs. Returns the calibrator, or NULL, for the caller to destroy. */
struct calibrator *costs_measure(struct engine *engine);

/* One hit at a site; 0 if costs are not known. */
uint32_t costs_hit_ns(const struct costs *costs, bool emulated, bool on_return);
/* What an empty function would read; UNKNOWN if costs are not known. */
int64_t costs_floor_ns(const struct costs *costs, bool emulated_entry, bool trampoline);
