/*
 * A new process runs for a moment before its probes are in place, so its stacks are searched for
 * calls that began then. A forked child also has its parent's frames, which are no calls of its
 * own: a worker that lives on inside the function that forked it is not stuck there. The kernel
 * keeps the top of the stack at each fork, to tell the two apart.
 */
#pragma once

#include "collectors/target/target.h"

/* How many of the view's frames, from the innermost on, the process has made itself. */
size_t births_own_frames(struct target *target, const struct process *process,
                         const struct thread_view *view);
