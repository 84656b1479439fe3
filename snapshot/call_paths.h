/* The call tree's figures for all calls, where some of its rows are sampled. */
#pragma once

#include "snapshot/estimate.h"
#include "snapshot/snapshot.h"

struct call_path {
    struct estimate calls, total_ns;
    struct estimate self_ns; /* unknown if a callee's time is only a bound */
    double rest_ns;          /* what is shown for it, less what is shown for its callees */
};

/*
 * One path for each node of now->tree. `seen` is that tree, or a copy that holds only what came
 * after `before`. Found calls have no path, and are shared out among their row's by calls.
 */
struct call_path *call_paths_estimate(struct arena *arena, const struct tree_node *seen,
                                      const struct snapshot *now, const struct snapshot *before);
