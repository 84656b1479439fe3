/*
 * Calls that began before their probes were in place, found on the threads' stacks. Their start is
 * unknown, so they are in no row's figures, and their ages count from when they were found.
 */
#pragma once

#include "collectors/watcher/watcher.h"

/* Set the members above the gap, and zero the rest. */
struct earlier_calls {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct watcher *watcher;
    struct explainer *explainer;

    VEC(struct earlier_call) all;
    struct table searched_rows; /* the ids of those that have been searched for */
};

void earlier_calls_finish(struct earlier_calls *calls);
/* Searches for the rows that have not been searched for. Ids are taken from `last_id`. */
void earlier_calls_find(struct earlier_calls *calls, uint64_t *last_id);
/* Drops those that have returned: of `all`, or of those that may be stuck. Returns whether one has
 * newly become stuck. */
bool earlier_calls_check(struct earlier_calls *calls, bool all);
/* Drops those of rows that have stopped, and hands those of watched rows to the watcher. */
void earlier_calls_drop_stopped(struct earlier_calls *calls);
void earlier_calls_list(const struct earlier_calls *calls, struct arena *arena,
                        struct open_call_list *list);
