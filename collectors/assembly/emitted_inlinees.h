/*
 * A program can emit code as it runs, such as a compiled expression. That is never compiled again,
 * and nor is a collectible assembly, so a method that they have inlined stays there without a
 * probe. Emitted IL cannot be read from outside. This tells which methods are small enough, and
 * could have been reached: those that a framework finds by reflection, and what they call.
 */
#pragma once

#include "collectors/assembly/loaded.h"
#include "collectors/assembly/method_code.h"

/* Of one process. Zeroed is new. */
struct emitted_inlinees {
    size_t read_count;      /* of the program's own assemblies */
    struct table mentioned; /* how the IL refers to each method */
};

bool emitted_inlinees_may_have(struct emitted_inlinees *inlinees,
                               const struct loaded_assemblies *loaded,
                               const struct method_code *code);
void emitted_inlinees_finish(struct emitted_inlinees *inlinees);
