/*
 * The methods that the JIT compiler may have inlined into a method's loops, going by the IL. It
 * inlines direct calls, and also virtual calls and delegates whose usual target it has learned.
 */
#pragma once

#include "collectors/assembly/loaded.h"

struct loop_inlinees {
    struct table found; /* by assembly and token */
    /* The loops call a delegate, or more than can be followed. */
    bool may_be_any;
};

/* Calls into the framework are followed only with `enters_framework`. */
void loop_inlinees_find(struct loop_inlinees *inlinees, const struct loaded_assemblies *loaded,
                        const struct assembly *assembly, uint32_t token, bool enters_framework);
void loop_inlinees_finish(struct loop_inlinees *inlinees);
/* Leaves `may_be_any` aside. */
bool loop_inlinees_have(const struct loop_inlinees *inlinees, const struct method *method);
