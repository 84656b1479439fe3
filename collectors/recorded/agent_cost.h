/* An estimate of what an agent's timing costs the target. Most of it is two readings of the clock,
 * which cost the same here as there. */
#pragma once

#include "snapshot/snapshot.h"

/* Zeroed is new. */
struct agent_cost {
    int64_t clock_ns;
    int64_t shown_cost_ns, shown_elapsed_ns, shown_cpu_ns;
    double share;
};

/* What an empty function would read. */
int64_t agent_cost_floor_ns(struct agent_cost *cost);
int64_t agent_cost_ns(struct agent_cost *cost, int64_t calls, bool has_fields);
/* Adds the cost of the rows in `own` to the snapshot's overhead. */
void agent_cost_collect(struct agent_cost *cost, const struct snapshot *own,
                        struct snapshot *snapshot);
