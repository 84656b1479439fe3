#include "collectors/recorded/agent_cost.h"

#include "base/clock.h"
#include "base/vec.h"
#include "snapshot/figures.h"

#define SHORTEST_SHOWN_NS (900 * NS_PER_MS)

enum {
    READINGS = 64,
    ROUNDS = 16,
    /* Besides the clock, as the benchmark has measured them. */
    CALL_NS = 45,
    FIELDS_NS = 26,
    INSIDE_NS = 8,
};

static int64_t clock_cost_ns(struct agent_cost *cost)
{
    for (int round = cost->clock_ns ? ROUNDS : 0; round < ROUNDS; round++) {
        int64_t start_ns = clock_monotonic_ns(), end_ns = start_ns;
        for (int i = 0; i < READINGS; i++)
            end_ns = clock_monotonic_ns();
        int64_t each_ns = MAX((end_ns - start_ns) / READINGS, 1);
        cost->clock_ns = round ? MIN(cost->clock_ns, each_ns) : each_ns;
    }
    return cost->clock_ns;
}

int64_t agent_cost_floor_ns(struct agent_cost *cost)
{
    return clock_cost_ns(cost) + INSIDE_NS;
}

int64_t agent_cost_ns(struct agent_cost *cost, int64_t calls, bool has_fields)
{
    int64_t each_ns = 2 * clock_cost_ns(cost) + CALL_NS + (has_fields ? FIELDS_NS : 0);
    return MIN(calls, INT64_MAX / each_ns) * each_ns;
}

void agent_cost_collect(struct agent_cost *cost, const struct snapshot *own,
                        struct snapshot *snapshot)
{
    int64_t cost_ns = 0;
    vec_each(row, &own->functions)
        cost_ns = count_add(cost_ns, row->cost_ns);
    vec_each(row, &own->spans)
        cost_ns = count_add(cost_ns, row->cost_ns);
    int64_t basis_ns = MAX(snapshot->elapsed_ns - cost->shown_elapsed_ns,
                           snapshot->target.cpu_ns - cost->shown_cpu_ns);
    if (basis_ns > 0 && (basis_ns >= SHORTEST_SHOWN_NS || !cost->shown_elapsed_ns))
        cost->share = (double)count_since(cost_ns, cost->shown_cost_ns) / (double)basis_ns;
    if (basis_ns >= SHORTEST_SHOWN_NS) {
        cost->shown_cost_ns = cost_ns;
        cost->shown_elapsed_ns = snapshot->elapsed_ns;
        cost->shown_cpu_ns = snapshot->target.cpu_ns;
    }
    snapshot->overhead.cost_ns = count_add(MAX(snapshot->overhead.cost_ns, 0), cost_ns);
    snapshot->overhead.share = MIN(MAX(snapshot->overhead.share, 0) + cost->share, 1);
}
