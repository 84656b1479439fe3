/* DWARF's location expressions, worked out in terms of a function's first instruction. */
#pragma once

#include "collectors/arch/moves.h"

#include <elfutils/libdw.h>

struct expression {
    Dwarf_Attribute attribute; /* that it is from */
    Dwarf_Op *steps;
    size_t count;
    uint64_t start;  /* the first address at which it holds */
    bool is_in_list; /* otherwise it claims to hold everywhere, which leaves out the prologue */
};

/* Of the expressions in this attribute of `entry`, the first that holds at `address`, or else the
 * one that starts soonest after that. False if there is none. */
bool expression_from(Dwarf_Die entry, unsigned attribute, uint64_t address,
                     struct expression *expression);

/* The one that holds as the instruction at `address` runs. */
bool expression_at(Dwarf_Die entry, unsigned attribute, uint64_t address,
                   struct expression *expression);
/* Of those in a list, the one that starts soonest after `address`. */
bool expression_after(Dwarf_Die entry, unsigned attribute, uint64_t address,
                      struct expression *expression);

/* Whether the variable's location is a list. */
bool expression_has_list(Dwarf_Die variable);
/* The one of that list that holds at one of GCC's views of `address`: see incoming.h. */
bool expression_in_view(Dwarf_Die variable, uint64_t address, uint64_t view,
                        struct expression *expression);

/* The state of the machine where an expression holds. */
struct expression_context {
    const struct moves *moves;
    struct piece frame_address; /* DWARF's CFA */
    struct piece frame_base;
    bool is_at_entry; /* of a function, so that the stack has only what `moves` has seen stored */
};

/* Of a value of `size` bytes. The pieces that are not understood are left out. */
struct location expression_location(const struct expression *expression,
                                    const struct expression_context *context, uint32_t size);
/* What a function's DW_AT_frame_base comes to. */
struct piece expression_frame_base(const struct expression *expression,
                                   const struct expression_context *context);
/* The value that DW_AT_const_value gives `entry`. False if it has none. */
bool expression_constant(Dwarf_Die entry, uint32_t size, struct location *location);
/* Whether it goes by the stack pointer, the frame pointer or the frame base. */
bool expression_uses_stack(const struct expression *expression);
