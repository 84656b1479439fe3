/*
 * A *strand* is a thread or a fiber, with the calls that the watcher knows to be on its stack.
 *
 * Two looks at a stack may both show parse() in the same frame. That can be one long call, or two
 * of a million short ones. So for each call the strand keeps the stretch of time for which that
 * very call is proven to have been under way. There are three kinds of proof:
 *
 *  - the strand has not run;
 *  - a watchpoint on the call's return address has not fired;
 *  - a call inside it is proven.
 *
 * Where the proofs leave a gap, what is seen after it counts as another call. So a loop of short
 * calls never adds up to a long one.
 */
#pragma once

#include "collectors/calls/stack_checker.h"

struct strand_call {
    uint64_t id; /* 0 until it is listed */
    struct live_row *row;
    uint32_t body;
    uint64_t frame, return_address; /* as in struct pd_call */
    int64_t since_ns, alive_ns;     /* the proven stretch */
    struct pd_handle taken;         /* its slot if a probe saw its entry; otherwise zeroed */
    struct watchpoint *watchpoint;  /* or NULL */
    struct last_stack last_stack;
    size_t inner_frames; /* of that stack, how many are inside the function */
    bool is_handed_over; /* taken from the probes, whose exits are still in until watcher_arm */
    bool before_attach;
    bool is_read_often; /* mere reads of its return address have used a watchpoint up */
    bool seen_again;    /* a second look has found such a call here, if not provably the same */
    bool stuck;
};

struct strand {
    pid_t pid, tid;
    uint32_t exec_id;
    uint64_t fiber, stack_top;     /* both 0 for a thread */
    VEC(struct strand_call) calls; /* outermost first */
};

/* A strand's stack at one moment. */
struct look {
    const struct process *process;
    const struct raw_frame *frames;
    size_t count;
    bool complete;
    const char *state;
    int64_t at_ns;
    int64_t still_since_ns; /* it has not run from then until `at_ns` */
    int64_t previous_ns;    /* about when it was looked at before */
};

enum strand_ending {
    ENDED_UNSEEN, /* some time after it was last proven */
    ENDED_BY_RETURN,
    ENDED_OTHERWISE, /* its return address was overwritten or passed */
    ENDED_WITH_STRAND,
};
