/*
 * The instruction set, as the rest of the planner sees it: where control goes, what happens to the
 * stack, and what the kernel does under a probe. x86/isa_*.c implement it.
 */
#pragma once

#include "collectors/arch/code.h"

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_STOP, /* a trap that nothing comes back from */
};

enum instruction_traits {
    TRAIT_FIT = 1 << 0,      /* every supported kernel runs it rightly under a probe */
    TRAIT_EMULATED = 1 << 1, /* fit, and needs no single step */
    TRAIT_CHEAP = 1 << 2,    /* takes a few cycles, unless it misses the cache */
    TRAIT_PADDING = 1 << 3,
    TRAIT_FOLLOWS_POINTER = 1 << 4, /* touches memory that is not stack, static or thread-local */
    TRAIT_STORES = 1 << 5,
    TRAIT_LOADS = 1 << 6,
    TRAIT_SYSTEM = 1 << 7,     /* enters the kernel, or is otherwise out of the ordinary */
    TRAIT_PREFIX = 1 << 8,     /* only the prefix of what follows, which code may jump over */
    TRAIT_ERROR_HINT = 1 << 9, /* sets a negative result, or branches if a value is negative */
    TRAIT_UNBOUNDED = 1 << 10, /* may take any length of time */
    TRAIT_PACKED = 1 << 11,    /* computes on several numbers at once */
};

enum {
    NO_REGISTER = -1
};

struct instruction {
    uint64_t address;
    uint64_t target;    /* of a direct jump or call */
    uint64_t reference; /* what may be the address of something in the image, or 0 */
    uint16_t traits;
    register_set reads, writes; /* general registers, one bit each */
    uint8_t length;
    uint8_t flow;      /* enum flow */
    uint8_t condition; /* under which a branch is taken; otherwise MACHINE_ALWAYS */

    /* The rest is private to the instruction set. */
    int8_t destination, source, base, index;
    uint8_t scale, width, memory_bytes;
    bool has_immediate;
    uint16_t mnemonic;
    int32_t immediate, displacement;
};

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

bool isa_decode(const struct code *code, uint64_t address, struct instruction *instruction);
const char *isa_mnemonic(const struct instruction *instruction);
uint8_t isa_opposite(uint8_t condition);
/* The registers of the first `count` integer arguments. `on_stack`: there are more than those. */
register_set isa_argument_registers(unsigned count, bool go, bool *on_stack);
register_set isa_result_registers(void);
/* The same registers, with a bit for each DWARF number. */
uint32_t isa_dwarf_registers(register_set registers);
/* Whether it puts something other than the fiber into the fiber's register. */
bool isa_loses_fiber(const struct instruction *instruction);
/* The rule for a DWARF frame address of register `number` plus `offset`. */
struct unwind_rule isa_unwind_rule(uint64_t number, int64_t offset);

/* The stack before an instruction. A height is the frame less a register. */
#define HEIGHT_UNKNOWN INT32_MIN

struct stack_state {
    int32_t height;       /* of the stack pointer */
    int32_t base_height;  /* of the frame pointer */
    register_set derived; /* registers whose value may have come from this stack */
    bool callers_base;    /* the frame pointer may still be the caller's */
    bool foreign;         /* the stack pointer may be on another stack */
};

/* What a call takes from the stack pointer. */
enum {
    ISA_CALL_BYTES = 8
};

struct stack_state isa_stack_at_entry(void);
struct stack_state isa_stack_after(const struct instruction *instruction, struct stack_state state);
/* False unless the instruction changes the height by a constant, which may be 0. */
bool isa_stack_growth(const struct instruction *instruction, int32_t *growth);
bool isa_uses_frame_pointer(const struct instruction *instruction);
/* TRAIT_FOLLOWS_POINTER, unless the pointer is the frame pointer. */
bool isa_follows_pointer(const struct instruction *instruction, struct stack_state state);
/* Whether it could read, or lead to, the return address of this call or of one further out. */
bool isa_may_see_return_address(const struct instruction *instruction, struct stack_state state);

/* Turns a jump or call that is really a retpoline or return thunk into what it stands for. A thunk
 * that is written out in place becomes one long instruction. */
void isa_see_through_thunk(const struct code *code, struct instruction *instruction);
/* Turns the instructions that raise an exception in place, as OCaml's do, into one FLOW_STOP. */
void isa_see_through_raise(const struct code *code, struct instruction *instruction);
/* The memory at a fixed address that an indirect jump or call goes through, or 0. */
uint64_t isa_fixed_slot(const struct instruction *instruction);
/* The slot that the PLT stub at `address` jumps through, or 0. */
uint64_t isa_stub_slot(const struct code *code, uint64_t address);
/* Whether `user` reads or writes memory through the address that `taker` has put in a register. */
bool isa_dereferences(const struct instruction *taker, const struct instruction *user);
/* Whether `user` writes that address itself to memory, and whether it does so by a push. */
bool isa_stores_address(const struct instruction *taker, const struct instruction *user);
bool isa_pushes_address(const struct instruction *taker, const struct instruction *user);

struct jump_table {
    uint64_t address; /* 0 if it was not found */
    uint32_t count;   /* 0 if no check of the index was found */
    bool relative;    /* 32-bit offsets from the table, as opposed to pointers */
};

/* Whether an indirect jump takes its target from a table. `run[0]` is the jump, and the rest are
 * the instructions before it, going backwards. */
bool isa_jump_table(const struct instruction *const *run, size_t count, struct jump_table *table);

/* Jumps found without decoding: every real one is reported, and some that are not. */
enum {
    ISA_LONGEST_JUMP_BYTES = 6,
    ISA_SHORT_JUMP_REACH = 130,
};

/* Sets bit `target - first` for each long jump or call in `bytes`, if it is below `limit`. */
void isa_mark_long_jumps(const uint8_t *bytes, size_t size, uint64_t address, uint64_t first,
                         uint64_t limit, uint8_t *bits);
/* Whether `bytes`, of which there are at least two, may be a short jump to `target`. */
bool isa_may_be_short_jump(const uint8_t *bytes, uint64_t address, uint64_t target);
