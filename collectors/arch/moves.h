/*
 * Following the moves that a function starts with. Debug information often says where a parameter
 * is only once the prologue has put it there. The moves lead back from there to where it came in.
 */
#pragma once

#include "base/bytes.h"
#include "collectors/arch/location.h"

enum {
    MOVES_MAX_SLOTS = 96
};

/* Bytes of the stack that have been written. */
struct stack_slot {
    int64_t displacement; /* from the stack pointer at the first instruction */
    uint32_t size;
    struct piece content;
};

/* What each register and slot holds, in terms of the first instruction. */
struct moves {
    struct piece registers[MACHINE_REGISTERS];
    struct stack_slot slots[MOVES_MAX_SLOTS]; /* the latest last */
    size_t slot_count;
    bool changes_memory; /* other than the function's own frame */
};

/* The state at the first instruction. */
void moves_init(struct moves *moves);
/* Goes through all of `code`, past the branches that it need not take. False if that is not how it
 * is left. */
bool moves_follow(struct moves *moves, struct bytes code);
/* Goes on for as long as the code is straight and its frame stays as it is. A slot keeps what was
 * first stored in it. */
void moves_follow_prologue(struct moves *moves, struct bytes code);
/* What `size` bytes of the stack hold, if one store has written them all. */
struct piece moves_load(const struct moves *moves, int64_t displacement, uint32_t size);

/* Whether the code is seen to read the register before it writes it, calls or jumps away. */
bool moves_read_register(struct bytes code, int number);
