/* A call that began before its probes were in place: see in_flight/earlier_calls.h. */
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

struct open_call_list VEC_OF(struct open_call);
