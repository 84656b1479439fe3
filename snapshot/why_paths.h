/* The stacks of slow calls' explanations, added up as a flame graph needs them. */
#pragma once

#include "snapshot/snapshot.h"

struct why_path {
    /* Outermost first, and once for a function that calls itself. A wait ends in a name of its own,
     * such as "[blocked on cache_lock]". */
    LIST(const char *) names;
    enum why_state state;
    int64_t ns;
};

/* In the order of their names, so that those with the same start are together. */
struct why_paths {
    const struct why_path *items;
    size_t count;
};

struct why_paths why_paths_of(struct arena *arena, const struct slow_call *const *calls,
                              size_t count);
/* How many names two paths start with alike. */
size_t why_paths_shared(const struct why_path *a, const struct why_path *b);
