#include "collectors/kernel/hit_costs.h"

#include "base/memory.h"
#include "snapshot/snapshot.h"

uint32_t costs_hit_ns(const struct costs *costs, bool emulated, bool on_return)
{
    if (!costs->known)
        return 0;
    const int64_t *call_ns = costs->call_ns;
    int64_t pair_ns = call_ns[SHAPE_EMULATED];
    if (on_return)
        pair_ns = call_ns[SHAPE_TRAMPOLINE];
    else if (!emulated)
        pair_ns = (call_ns[SHAPE_STEPPED_ENTRY] + call_ns[SHAPE_STEPPED_EXIT]) / 2;
    /* Each pair has an emulated hit. A disturbed reading of that must not make the other one free.
     */
    int64_t emulated_ns = MIN(call_ns[SHAPE_EMULATED] / 2, pair_ns * 2 / 3);
    return (uint32_t)MAX((double)(pair_ns - emulated_ns) * costs->slowdown, 1);
}

uint32_t costs_action_ns(const struct costs *costs)
{
    double both_ns = (double)(costs->call_ns[SHAPE_EMULATED] - costs->idle_call_ns);
    return costs->known ? (uint32_t)(both_ns / 2 * costs->slowdown) : 0;
}

uint32_t costs_idle_hit_ns(const struct costs *costs, bool emulated)
{
    double hit_ns = costs_hit_ns(costs, emulated, false);
    return (uint32_t)MAX(hit_ns - costs_action_ns(costs), hit_ns / 2);
}

int64_t costs_floor_ns(const struct costs *costs, bool emulated_entry, bool trampoline)
{
    if (!costs->known)
        return UNKNOWN;
    /* An exit's clock is read before its step, so only the entry's kind matters. */
    const int64_t *floor_ns = costs->floor_ns;
    int64_t step_ns = emulated_entry ? 0 : floor_ns[SHAPE_STEPPED_ENTRY] - floor_ns[SHAPE_EMULATED];
    return floor_ns[trampoline ? SHAPE_TRAMPOLINE : SHAPE_EMULATED] + MAX(step_ns, 0);
}
