/*
 * A call that the compiler has optimised away leaves no entry in DWARF. But if its caller has been
 * compiled several times, another copy of the caller may show that the source has a call there.
 */
#pragma once

#include "collectors/symbols/scopes.h"

struct lost_calls {
    struct table callers; /* by scope_origin */
    struct table calls;   /* by caller, callee, line and column */
};

/* Give it every scope. `callee` is NULL unless the scope is of a function that is wanted. */
void lost_calls_see(struct lost_calls *lost, struct image *image, const struct scope *scope,
                    struct snippets *callee);
/* Sets `has_lost_calls` in those callees that have. */
void lost_calls_finish(struct lost_calls *lost);
