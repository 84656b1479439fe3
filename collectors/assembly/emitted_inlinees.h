/*
 * A program can emit code as it runs, such as a compiled expression. That is never compiled again,
 * so a method that it has inlined stays there without a probe. Its IL cannot be read from outside.
 * This tells which methods such code could have reached, and are small enough.
 */
#pragma once

#include "collectors/assembly/method_code.h"

/* Of one assembly. Zeroed is new. */
struct emitted_inlinees {
    bool is_read;
    struct table exposed_names; /* of the targets of delegates, and of what small methods call */
};

bool emitted_inlinees_may_have(struct emitted_inlinees *inlinees, const struct method_code *code);
void emitted_inlinees_finish(struct emitted_inlinees *inlinees);
