/* A walk up a stack, one frame at a time: for callers that need more than unwind() gives. */
#pragma once

#include "collectors/stacks/frame_rule.h"
#include "collectors/stacks/unwind.h"

enum walk_state {
    WALK_GOING,
    WALK_OUTERMOST,    /* it reached the first frame of some stack */
    WALK_THREAD_START, /* it reached the code that a new thread begins with */
    WALK_LOST,
};

struct walk {
    struct unwinder *unwinder;
    const struct space *space;
    struct stack_memory *memory;
    struct registers registers;
    bool at_return_address; /* false at the start for a thread's own registers */
    bool started;
    enum walk_state state;
};

/* `live` may be NULL. */
struct stack_memory stack_memory_of(const struct stack_copy *copy, struct memory_window *live);
/* A walk that starts at the registers of `copy`. */
struct walk walk_from(struct unwinder *unwinder, const struct space *space,
                      struct stack_memory *memory, const struct stack_copy *copy);
bool walk_is_complete(const struct walk *walk);

/* Gives the next frame, or false at the end, which `state` then explains. A hostile stack can lead
 * in circles through signal frames, so the caller bounds the steps. */
bool walk_next(struct walk *walk, struct raw_frame *frame);

/* The rule for `pc`, valid until the next call; NULL outside of any file. */
const struct frame_rule *unwinder_rule(struct unwinder *unwinder, const struct space *space,
                                       uint64_t pc, bool is_return_address);
/* The same for generated code. Never NULL. */
const struct frame_rule *unwinder_generated_rule(struct unwinder *unwinder,
                                                 const struct space *space, uint64_t pc);
