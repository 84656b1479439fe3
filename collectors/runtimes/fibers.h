/* Looking at the fibers of a process, whichever runtime they belong to. */
#pragma once

#include "collectors/runtimes/runtime.h"
#include "collectors/target/target.h"

enum {
    FIBER_MAX_FRAMES = 2048
};

/* NULL if it has none, or its files are not known. */
const struct fiber_support *fibers_of(const struct process *process);
/* False if it cannot be read. */
bool fiber_read(const struct process *process, uint64_t address, struct fiber *fiber);
/* The frames of one that is not running. 0 if it has run since `fiber` was read. */
size_t fiber_unwind(struct unwinder *unwinder, const struct process *process, uint64_t address,
                    const struct fiber *fiber, struct raw_frame frames[FIBER_MAX_FRAMES]);
