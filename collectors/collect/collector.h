/* The parts that a snapshot is read from. */
#pragma once

#include "collectors/collect/row_splits.h"
#include "collectors/managed/managed.h"
#include "collectors/overhead/unseen.h"
#include "collectors/rows/tree.h"
#include "collectors/runtimes/monitors.h"

/* Set the handles and `is_count_only`, and zero the rest. */
struct collector {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct callers *callers;
    struct tree *tree;
    struct slow_call_lists *slow_calls;
    struct open_calls *open_calls;
    struct row_splits *splits;
    struct meter *meter;
    struct unseen_estimator *unseen;
    struct monitors *monitors;
    struct managed *managed;
    bool is_count_only;
    int64_t stopped_ns; /* when counting ended, if it has: what comes late does not add time */

    struct table by_row; /* what earlier snapshots have shown */
};
