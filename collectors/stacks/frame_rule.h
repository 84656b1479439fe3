/*
 * A rule says how to get from the registers at one address of a file to those of the caller. It is
 * a row of the unwind table, boiled down once so that using it takes a few loads.
 */
#pragma once

#include "base/arena.h"
#include "collectors/stacks/expression.h"
#include "collectors/symbols/image.h"

enum frame_rule_kind {
    RULE_CALL,
    RULE_SIGNAL,    /* a signal trampoline: its "caller" was interrupted, on any stack */
    RULE_OUTERMOST, /* the first frame of a thread or a coroutine */
    RULE_DEAD_END,  /* there is a caller, but no way to find it */
    RULE_BAD_RETURN /* no call returns here, so the walk has gone astray */
};

/* An expression's value; without one, a base plus `offset`. */
struct frame_place {
    struct expression expression;
    int32_t offset;
    uint8_t number; /* the CFA's base register, or the register that is restored */
    bool is_value;  /* the register's value itself, not the address of it */
};

struct frame_rule {
    enum frame_rule_kind kind;
    bool guessed;           /* there is no unwind table: it assumes a frame pointer */
    bool starts_thread;     /* RULE_OUTERMOST in the code that a new thread begins with */
    struct frame_place cfa; /* the canonical frame address: the stack pointer before the call */
    size_t saved_count;
    const struct frame_place *saved; /* based on the CFA */
};

/* The rule for a thread at `address`, or for one that will return there. Never NULL. */
const struct frame_rule *frame_rule_find(struct arena *arena, struct image *image, uint64_t address,
                                         bool is_return_address);
/* The guess for code of which nothing is known. */
const struct frame_rule *frame_rule_frame_pointer(void);
