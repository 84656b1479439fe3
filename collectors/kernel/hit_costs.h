/* What a hit of a uprobe costs the target on this machine. overhead/calibration.h measures it. */
#pragma once

#include "collectors/arch/specimens.h"

struct costs {
    bool known;
    int64_t speed_test_ns;         /* what the speed test took during the calibration, or 0 */
    double slowdown;               /* what it takes now, over that: 2 on a CPU half as fast */
    int64_t call_ns[SHAPE_COUNT];  /* to the target, for one timed call of each shape */
    int64_t floor_ns[SHAPE_COUNT]; /* what that call then reads */
    int64_t idle_call_ns;          /* SHAPE_EMULATED, for a row that is not counting */
};

/* One hit at a site, scaled by `slowdown`; 0 if costs are not known. */
uint32_t costs_hit_ns(const struct costs *costs, bool emulated, bool on_return);
/* Of an emulated hit, the part that goes to beginning or ending a call. */
uint32_t costs_action_ns(const struct costs *costs);
/* One hit at the entry of a row that is not counting. */
uint32_t costs_idle_hit_ns(const struct costs *costs, bool emulated);
/* What an empty function would read, with no slowdown; UNKNOWN if costs are not known. */
int64_t costs_floor_ns(const struct costs *costs, bool emulated_entry, bool trampoline);
