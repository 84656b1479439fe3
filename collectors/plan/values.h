/*
 * Which registers hold the same address, give or take a constant, at each instruction of a
 * function. This is value numbering. A *symbol* stands for a number that is not known: an argument,
 * what one instruction has produced, or what a register holds where paths with different values
 * meet. Values are followed through the stack slots that they are spilled to.
 */
#pragma once

#include "collectors/plan/flow.h"

struct value {
    uint32_t symbol; /* 0 if nothing is known */
    uint32_t offset; /* it wraps around */
};

struct values {
    struct value (*registers)[MACHINE_PC]; /* before each node, by their DWARF numbers */
    uint32_t *landings; /* for each node: where an exception out of it lands, or NO_NODE */
    struct numbering *numbering;
};

/* False if the function is too intricate. Call values_finish in either case. */
bool values_find(struct values *values, const struct flow_graph *flow);
void values_finish(struct values *values);

static inline struct value values_at(const struct values *values, uint32_t node, int base,
                                     int64_t displacement)
{
    struct value value = values->registers[node][base];
    return (struct value){value.symbol, value.offset + (uint32_t)displacement};
}

static inline bool value_equals(struct value a, struct value b)
{
    return a.symbol == b.symbol && a.offset == b.offset;
}

/* The node before which paths meet to give the value's symbol, and the register that holds that.
 * NO_NODE if it is from elsewhere. */
uint32_t values_meeting_of(struct value value, int *base);
/* What a register holds after `node`. It does not see through a load from the stack. */
struct value values_after(const struct values *values, uint32_t node, int base);
/* What the word of the stack at `address` holds before `node`. It is much slower than values_at. */
struct value values_in_slot(const struct values *values, uint32_t node, struct value address);
/* Whether it points into the function's own frame. */
bool values_on_stack(const struct values *values, uint32_t node, struct value value);
