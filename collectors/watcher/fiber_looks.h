/* Unwinds the stacks of parked fibers for the watcher, in every process that has some. */
#pragma once

#include "collectors/watcher/strands.h"

/* Zeroed is ready. */
struct fiber_looks {
    struct table by_exec_id; /* to a process's scan */
    struct strands *strands;
};

void fiber_looks_finish(struct fiber_looks *looks);
/* Scans each such process once. */
void fiber_looks_scan(struct watcher_handles *handles, struct fiber_looks *looks);
/* The same, and then looks at the fibers that call for it. */
void fiber_looks_run(struct watcher_handles *handles, struct fiber_looks *looks);
