#include "collectors/stacks/expression.h"

#include <dwarf.h>

struct evaluation {
    const struct registers *registers;
    uint64_t cfa;
    struct stack_memory *memory;
    uint64_t stack[EXPRESSION_MAX_OPERATIONS]; /* no operation pushes more than one value */
    size_t depth;
};

static bool push(struct evaluation *state, uint64_t value)
{
    state->stack[state->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
    return registers_have(state->registers, number) &&
           push(state, state->registers->values[number] + offset);
}

static bool push_copy(struct evaluation *state, uint64_t below_top)
{
    return below_top < state->depth && push(state, state->stack[state->depth - 1 - below_top]);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    int64_t a = (int64_t)*left;
    int64_t b = (int64_t)right;
    switch (atom) {
        /* clang-format off */
    case DW_OP_plus:  *left += right; break;
    case DW_OP_minus: *left -= right; break;
    case DW_OP_mul:   *left *= right; break;
    case DW_OP_and:   *left &= right; break;
    case DW_OP_or:    *left |= right; break;
    case DW_OP_xor:   *left ^= right; break;
    case DW_OP_shl:   *left = right < 64 ? *left << right : 0; break;
    case DW_OP_shr:   *left = right < 64 ? *left >> right : 0; break;
    case DW_OP_eq:    *left = a == b; break;
    case DW_OP_ne:    *left = a != b; break;
    case DW_OP_lt:    *left = a < b; break;
    case DW_OP_le:    *left = a <= b; break;
    case DW_OP_gt:    *left = a > b; break;
    case DW_OP_ge:    *left = a >= b; break;
    default:          return false;
        /* clang-format on */
    }
    return true;
}

/* The operations that work on values already on the stack. */
static bool transform(struct evaluation *state, const Dwarf_Op *operation)
{
    if (state->depth == 0)
        return false;
    uint64_t *top = &state->stack[state->depth - 1];
    switch (operation->atom) {
    case DW_OP_deref:
        return stack_memory_read(state->memory, *top, top);
    case DW_OP_plus_uconst:
        *top += operation->number;
        return true;
    case DW_OP_neg:
        *top = -*top;
        return true;
    case DW_OP_not:
        *top = ~*top;
        return true;
    case DW_OP_drop:
        state->depth--;
        return true;
    default:
        return --state->depth > 0 && combine(operation->atom, top - 1, *top);
    }
}

static bool execute(struct evaluation *state, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(state, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(state, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(state, atom - DW_OP_breg0, operation->number);
    switch (atom) {
    case DW_OP_bregx:
        return push_register(state, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(state, operation->number, 0);
    case DW_OP_call_frame_cfa:
        return push(state, state->cfa);
    case DW_OP_dup:
        return push_copy(state, 0);
    case DW_OP_over:
        return push_copy(state, 1);
    case DW_OP_pick:
        return push_copy(state, operation->number);
    case DW_OP_nop:
        return true;
    default:
        return transform(state, operation);
    }
}

bool expression_evaluate(struct expression expression, const struct registers *registers,
                         uint64_t cfa, struct stack_memory *memory, uint64_t *result)
{
    struct evaluation state = {.registers = registers, .cfa = cfa, .memory = memory};
    if (expression.count > EXPRESSION_MAX_OPERATIONS)
        return false;
    for (size_t i = 0; i < expression.count; i++) {
        if (!execute(&state, &expression.operations[i]))
            return false;
    }
    if (state.depth == 0)
        return false;
    *result = state.stack[state.depth - 1];
    return true;
}
