/* What instructions do to the stack pointer and the frame pointer. */
#include "collectors/arch/x86/isa_private.h"

#include "collectors/arch/machine.h"

enum {
    MAX_HEIGHT = 1 << 30,
};

static int32_t raise_height(int32_t height, int64_t growth)
{
    int64_t sum = height + growth;
    return height == HEIGHT_UNKNOWN || sum > MAX_HEIGHT || sum < -MAX_HEIGHT ? HEIGHT_UNKNOWN
                                                                             : (int32_t)sum;
}

struct unwind_rule isa_unwind_rule(uint64_t number, int64_t offset)
{
    if ((number != MACHINE_STACK_POINTER && number != MACHINE_FRAME_POINTER) || offset < 0 ||
        offset > MAX_HEIGHT)
        return (struct unwind_rule){.base = UNWIND_OTHER};
    return (struct unwind_rule){
        .base = number == MACHINE_STACK_POINTER ? UNWIND_STACK_POINTER : UNWIND_FRAME_POINTER,
        .offset = (int32_t)offset - ISA_CALL_BYTES,
    };
}

struct stack_state isa_stack_at_entry(void)
{
    return (struct stack_state){
        .base_height = HEIGHT_UNKNOWN,
        .derived = x86_bit(RSP),
        .callers_base = true,
    };
}

static int32_t height_of(int number, struct stack_state state)
{
    if (number == RSP)
        return state.height;
    return number == RBP ? state.base_height : HEIGHT_UNKNOWN;
}

/* The height of the value that the instruction gives its destination. */
static int32_t assigned_height(const struct instruction *instruction, struct stack_state state)
{
    if (instruction->width != MACHINE_WORD || instruction->destination == NO_REGISTER)
        return HEIGHT_UNKNOWN;
    int32_t before = height_of(instruction->destination, state);
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return height_of(instruction->source, state);
    case ZYDIS_MNEMONIC_LEA:
        if (instruction->index != NO_REGISTER)
            return HEIGHT_UNKNOWN;
        return raise_height(height_of(instruction->base, state),
                            -(int64_t)instruction->displacement);
    case ZYDIS_MNEMONIC_ADD:
        return instruction->has_immediate ? raise_height(before, -(int64_t)instruction->immediate)
                                          : HEIGHT_UNKNOWN;
    case ZYDIS_MNEMONIC_SUB:
        return instruction->has_immediate ? raise_height(before, instruction->immediate)
                                          : HEIGHT_UNKNOWN;
    default:
        return HEIGHT_UNKNOWN;
    }
}

bool isa_stack_growth(const struct instruction *instruction, int32_t *growth)
{
    *growth = 0;
    if (instruction->flow != FLOW_NEXT || !(instruction->writes & x86_bit(RSP)))
        return true;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL: /* to the next instruction */
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        *growth = instruction->width;
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        *growth = -instruction->width;
        return instruction->destination != RSP;
    default:
        *growth = assigned_height(instruction, isa_stack_at_entry());
        return instruction->destination == RSP && *growth != HEIGHT_UNKNOWN;
    }
}

struct stack_state isa_stack_after(const struct instruction *instruction, struct stack_state state)
{
    if (instruction->flow != FLOW_NEXT)
        return state;
    struct stack_state after = state;
    bool from_stack = instruction->reads & state.derived;
    after.derived = from_stack ? state.derived | instruction->writes
                               : (state.derived & ~instruction->writes) | x86_bit(RSP);

    int32_t growth;
    if (isa_stack_growth(instruction, &growth)) {
        after.height = raise_height(state.height, growth);
    } else {
        after.height = instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE
                           ? raise_height(state.base_height, -MACHINE_WORD)
                           : assigned_height(instruction, state);
        if (after.height != HEIGHT_UNKNOWN)
            after.foreign = false;
        else if (!from_stack || instruction->mnemonic == ZYDIS_MNEMONIC_XCHG)
            after.foreign = true;
    }

    if (instruction->writes & x86_bit(RBP)) {
        after.base_height =
            instruction->destination == RBP ? assigned_height(instruction, state) : HEIGHT_UNKNOWN;
        after.callers_base = instruction->mnemonic == ZYDIS_MNEMONIC_POP ||
                             instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE;
    }
    return after;
}

bool isa_uses_frame_pointer(const struct instruction *instruction)
{
    return (instruction->reads | instruction->writes) & x86_bit(RBP);
}

bool isa_follows_pointer(const struct instruction *instruction, struct stack_state state)
{
    return (instruction->traits & TRAIT_FOLLOWS_POINTER) &&
           height_of(instruction->base, state) == HEIGHT_UNKNOWN;
}

/* A frame pointer points at the caller's, which leads to every return address further out. */
static bool exposes_frame_chain(const struct instruction *instruction, struct stack_state state)
{
    if (!(instruction->reads & x86_bit(RBP)) || instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
        instruction->destination == RSP)
        return false;
    if (state.callers_base)
        return instruction->mnemonic != ZYDIS_MNEMONIC_PUSH || instruction->source != RBP;
    if (state.base_height != MACHINE_WORD)
        return false;
    return instruction->base != RBP || instruction->displacement >= 0;
}

bool isa_may_see_return_address(const struct instruction *instruction, struct stack_state state)
{
    if (state.height == HEIGHT_UNKNOWN || state.height < 0 ||
        exposes_frame_chain(instruction, state))
        return true;
    /* A copy of the stack pointer, at the return address or the saved frame pointer. */
    if (instruction->source == RSP && state.height <= MACHINE_WORD)
        return instruction->destination != RBP || state.height != MACHINE_WORD;
    int32_t height = height_of(instruction->base, state);
    if (height == HEIGHT_UNKNOWN || instruction->destination == RSP)
        return false;
    return instruction->displacement >= height;
}
