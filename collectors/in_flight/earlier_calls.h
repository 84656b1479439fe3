/*
 * Calls that began before their probes were in place, found on the threads' stacks. Their start is
 * unknown, so they are in no row's figures, and their ages count from when they were found.
 */
#pragma once

#include "collectors/calls/stack_checker.h"

struct earlier_call {
    uint64_t id;
    struct live_row *row;
    pid_t pid, tid;
    uint32_t exec_id;
    uint64_t frame, fiber, return_address; /* as in struct pd_call */
    uint32_t body;
    int depth;
    int64_t found_ns;
    bool stuck;
    bool confirmed; /* the last check saw it on the stack */
    struct last_stack last_stack;
};

struct earlier_calls VEC_OF(struct earlier_call);
struct open_call_list VEC_OF(struct open_call);

void earlier_calls_finish(struct earlier_calls *calls);
/* Searches for the rows that have not been searched for. Ids are taken from `last_id`. */
void earlier_calls_find(struct engine *engine, struct earlier_calls *calls, uint64_t *last_id);
/* Drops those that have returned: of `all`, or of those that may be stuck. Returns whether one has
 * newly become stuck. */
bool earlier_calls_check(struct engine *engine, struct earlier_calls *calls, bool all);
/* Drops those of rows that have stopped, and hands those of watched rows to the watcher. */
void earlier_calls_drop_stopped(struct engine *engine, struct earlier_calls *calls);
void earlier_calls_list(struct engine *engine, const struct earlier_calls *calls,
                        struct arena *arena, struct open_call_list *list);
