#include "collectors/arguments/evidence.h"

#include <dwarf.h>

enum {
    TRACED_LIST_ENTRIES = 4
};

bool evidence_moves_until(const struct signature *signature, uint64_t site, struct moves *moves)
{
    moves_init(moves);
    uint64_t bytes = site - signature->address;
    struct bytes code = bytes_slice(signature_code(signature, signature->address), 0, bytes);
    return code.size == bytes && moves_follow(moves, code);
}

/* Other registers hold what belongs to the caller. */
static bool can_come_in(const struct signature *signature, const struct piece *piece)
{
    if (piece->kind == PIECE_VECTOR || piece->base == PIECE_NO_BASE || piece->base == MACHINE_PC)
        return true;
    if (piece->base == MACHINE_STACK_POINTER)
        return piece->kind != PIECE_VALUE && piece->displacement >= MACHINE_WORD;
    return convention_argument_index(signature_convention(signature), piece->base) >= 0;
}

/* What is computed from a register is what the first statements have made of the parameter. Of
 * constants, only GCC's in a list are what it was given. */
static bool may_be_changed(const struct signature *signature, const struct piece *piece)
{
    bool is_constant = piece->base == PIECE_NO_BASE || piece->base == MACHINE_PC;
    return piece->kind == PIECE_VALUE && !piece_is_register(piece) &&
           !(is_constant && signature->is_from_gcc);
}

static struct location incoming(const struct signature *signature, struct location all,
                                struct piece *claim)
{
    struct location kept = {0};
    vec_each(piece, &all) {
        if (!can_come_in(signature, piece))
            continue;
        if (!claim->kind && piece->kind != PIECE_VECTOR && piece->base != PIECE_NO_BASE &&
            piece->base != MACHINE_PC)
            *claim = piece->kind == PIECE_VALUE ? piece_in_register(piece->base) : *piece;
        if (!may_be_changed(signature, piece))
            kept.items[kept.count++] = *piece;
    }
    return kept;
}

/* Unless the prologue is over, a frame base that is a register is not set up yet. */
static struct location evaluate(const struct signature *signature, const struct formal *formal,
                                const struct expression *expression, const struct moves *moves,
                                bool is_past_prologue, struct piece *claim)
{
    struct expression_context context = {
        .moves = moves,
        .frame_address = piece_plus(piece_in_register(MACHINE_STACK_POINTER), MACHINE_WORD),
        .is_at_entry = true,
    };
    struct expression base;
    if (expression_from(signature->function, DW_AT_frame_base, signature->address, &base) &&
        !base.is_in_list && (is_past_prologue || base.steps->atom == DW_OP_call_frame_cfa))
        context.frame_base = expression_frame_base(&base, &context);
    return incoming(signature, expression_location(expression, &context, formal_size(formal)),
                    claim);
}

/* A list whose first entry has only some of the pieces may have the rest in the next few. */
static void trace_list(const struct signature *signature, const struct formal *formal,
                       struct evidence *evidence)
{
    struct expression expression;
    struct moves moves;
    uint64_t address = signature->address;
    for (int i = 0; i < TRACED_LIST_ENTRIES &&
                    expression_after(formal->entry, DW_AT_location, address, &expression) &&
                    evidence_moves_until(signature, expression.start, &moves);
         i++) {
        struct location later =
            evaluate(signature, formal, &expression, &moves, false, &evidence->claim);
        location_append(&evidence->traced, &later);
        address = expression.start;
        if (expression.steps[expression.count - 1].atom != DW_OP_piece)
            return;
    }
}

void evidence_read(const struct signature *signature, const struct formal *formal,
                   struct evidence *evidence)
{
    struct expression expression;
    struct moves moves;
    if (!formal->entry.addr)
        return;
    if (!expression_from(formal->entry, DW_AT_location, signature->address, &expression)) {
        evidence->is_constant =
            expression_constant(formal->entry, formal_size(formal), &evidence->stated);
        return;
    }
    evidence->is_described = true;
    evidence->is_in_frame = !expression.is_in_list && expression_uses_stack(&expression);
    moves_init(&moves);
    bool holds = expression.start <= signature->address;
    bool is_fixed = !evidence->is_in_frame || expression.steps->atom == DW_OP_fbreg;
    if (holds && is_fixed)
        evidence->stated =
            evaluate(signature, formal, &expression, &moves, false, &evidence->claim);
    if (signature->language == LANGUAGE_GO)
        return;
    if (!expression.is_in_list && !evidence->stated.count) {
        moves_follow_prologue(&moves, signature_code(signature, signature->address));
        evidence->traced = evaluate(signature, formal, &expression, &moves, true, &evidence->claim);
    } else if (expression.is_in_list &&
               (!holds || expression.steps[expression.count - 1].atom == DW_OP_piece)) {
        trace_list(signature, formal, evidence);
    }
}

const char *evidence_reason(const struct evidence *evidence, const struct formal *formal)
{
    if (evidence->is_constant && !formal->location.count)
        return "the compiler has built in a constant, and it may be a value that the function "
               "assigns; a const parameter would be certain";
    return evidence->is_described && !formal->location.count
               ? "the debug information does not say where it is as the function starts"
               : "the compiler has optimised it out";
}
