/* Looks at threads: from the kernel's samples while they run, and once where they have blocked. */
#pragma once

#include "collectors/watcher/strands.h"

/* Zeroed is ready. */
struct thread_looks {
    struct table by_tid; /* the threads that are active, or have calls */
    struct strands *strands;
    int64_t period_ns; /* of the samples */
};

void thread_looks_finish(struct thread_looks *looks);

/* Makes a look at the thread due, unless it sends a sample first. */
void thread_looks_expect(struct thread_looks *looks, pid_t pid, pid_t tid);
/* Takes one record of the ring of samples. */
void thread_looks_on_sample(struct watcher_handles *handles, struct thread_looks *looks,
                            const struct pd_sample *sample);
/* Looks at those whose samples have stopped, for a few milliseconds at most. The ring must have
 * been emptied at `now_ns`. */
void thread_looks_review(struct watcher_handles *handles, struct thread_looks *looks,
                         int64_t now_ns);
