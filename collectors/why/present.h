/*
 * What the target's threads are waiting for right now. A wait has no episode until it ends, and a
 * hung call's never does, so this looks at blocked threads where they lie.
 */
#pragma once

#include "collectors/target/target.h"
#include "collectors/why/mutexes.h"
#include "collectors/why/timeline.h"

/* Set `target`, and zero the rest. */
struct present {
    struct target *target;
    int64_t at_ns;
    struct thread_states threads;
    struct circles deadlocks;
    struct table looks; /* by tid; each holds for as long as its thread does not run */
};

void present_finish(struct present *present);
/* Reads the threads' states, and finds the deadlocks. */
void present_refresh(struct present *present);

/* The thread that is running or blocked on a fiber's stack, or NULL. */
const struct pd_thread_state *present_host(const struct present *present, pid_t pid,
                                           uint64_t fiber);
/* What a descriptor of one of the processes stands for. NULL if that process is not known yet. */
const struct pd_object *present_descriptor(const struct present *present, pid_t pid,
                                           int descriptor);

/* A blocked thread's wait so far, with a mutex's holder as its waker. One from before attach has
 * been going on for ever. It is valid until the next call. NULL if the thread has moved on. */
const struct episode *present_wait(struct present *present, const struct pd_thread_state *thread);

/* Lists the deadlocks. */
void present_collect(struct present *present, struct snapshot *snapshot);
