/* Watches the threads of some processes for a while, without stopping them, and hands out stacks.
 */
#pragma once

#include "collectors/stacks/unwind.h"
#include "collectors/survey/family.h"

/* One stack of one thread. It is valid during the listener's call. */
struct sighting {
    const struct member *member;
    pid_t tid;
    char state;   /* 'R' for a sample of its CPU time; otherwise as in struct task_stat */
    bool has_run; /* since the watch began */
    int64_t ns;   /* the part of the thread's time that this stack stands for */
    const struct raw_frame *frames;
    size_t frame_count;
    bool complete; /* the frames reach the outermost one */
};

struct watch_listener {
    void (*on_sighting)(void *context, const struct sighting *sighting);
    /* These two may be NULL. A round is one look at each of the blocked threads. */
    void (*on_round_end)(void *context);
    void (*on_thread_end)(void *context, pid_t tid);
    void *context;
};

struct watch_options {
    int64_t duration_ns;
    int64_t round_gap_ns; /* it grows if rounds would take more than a third of the time */
};

/* Samples the threads that run, and looks now and then at those that are blocked. What the kernel
 * does not allow is left out. Returns early if all of the processes end. */
void watch_family(struct family *family, const struct watch_options *options,
                  const struct watch_listener *listener);
