/* The strands on which the watcher knows of calls. One without calls is not kept. */
#pragma once

#include "collectors/watcher/strand_watchpoints.h"

/* Zeroed is empty. */
struct strands {
    struct table by_key;
    size_t fiber_watchpoints; /* in use as of the last strands_settle, or given out since */
    bool may_arm_fiber; /* only one fiber gets a watchpoint for each strands_settle: it needs one on
                           every thread */
};

void strands_finish(struct watchpoints *watchpoints, struct strands *strands);

/* With a `fiber` of 0, the thread's. NULL if there is none. */
struct strand *strands_find(const struct strands *strands, uint32_t exec_id, pid_t tid,
                            uint64_t fiber);
/* Likewise, but makes one. */
struct strand *strands_get(struct strands *strands, const struct process *process, pid_t tid,
                           uint64_t fiber);

/* Takes a look at a strand, and gives its calls their watchpoints. */
void strands_look(struct watcher_handles *handles, struct strands *strands, struct strand *strand,
                  const struct look *look);
/* Ends what has ended, and frees the strands that are left without calls. */
void strands_settle(struct watcher_handles *handles, struct strands *strands);
