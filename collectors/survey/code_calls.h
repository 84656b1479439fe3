/*
 * Whether all that a function's code calls has probes. The code is decoded once, and an import is
 * resolved only when the answer depends on it, so that asking again costs a few look-ups.
 */
#pragma once

#include "collectors/plan/sites.h"
#include "collectors/symbols/space.h"

struct code_call {
    struct image *image; /* NULL while `target` is an import that has not been resolved */
    struct callee target;
};

/* Zeroed is not read yet. */
struct code_calls {
    struct image *image; /* of the function */
    bool has_pointer_calls;
    VEC(struct code_call) calls; /* those within its file first */
};

struct probe_lookup {
    bool (*is_probed)(const void *context, const struct image *image, uint64_t address);
    /* A process that has the image, to resolve imports in; NULL if there is none. */
    const struct space *(*find_space)(const void *context, const struct image *image, pid_t *pid);
    const void *context;
};

/* Replaces what `calls` held. */
/* `copies` is NULL unless the function exists only inlined. */
struct snippets;
void code_calls_read(struct code_calls *calls, struct image *image, uint64_t address,
                     const struct snippets *copies);
void code_calls_finish(struct code_calls *calls);
/* False also if it calls through pointers, since those could lead anywhere. */
bool code_calls_are_probed(struct code_calls *calls, const struct probe_lookup *lookup);
