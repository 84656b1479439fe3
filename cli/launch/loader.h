/*
 * Where to hold a process for its libraries. For debuggers, a dynamic loader calls the empty
 * function _dl_debug_state as it starts to change the set of libraries and again when it has
 * mapped them. That is before any constructor or .preinit_array function runs.
 */
#pragma once

#include "collectors/symbols/space.h"

struct loader {
    bool starts_program; /* false for a static program, which is ready right after its exec */
    uint64_t hook;       /* the address of _dl_debug_state, or 0 */
    uint64_t entry;      /* the program's entry point, to hold it at if there is no hook */
    bool is_busy;        /* it has begun a change, and will call the hook again */
};

struct loader loader_inspect(pid_t pid, const struct space *space);
