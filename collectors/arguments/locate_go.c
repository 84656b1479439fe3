#include "collectors/arguments/locate_go.h"

#include "collectors/arguments/evidence.h"
#include "collectors/arguments/type_layout.h"

static bool agree(const struct location *stated, const struct location *conventional)
{
    const struct piece *first = stated->items;
    return stated->count && conventional->count &&
           (first->offset ? location_has(conventional, first)
                          : piece_is_at(first, conventional->items));
}

/* Steps over what parameters that are not listed have taken. */
static void catch_up(struct convention *convention, const struct location *stated)
{
    const struct piece *first = stated->items;
    if (!stated->count || first->offset)
        return;
    int index = convention_argument_index(CONVENTION_GO, first->base);
    if (first->kind == PIECE_VALUE && index > (int)convention->integers)
        convention->integers = (unsigned)index;
}

/* Of a parameter on the stack, a list has only the parts that are used, without their offsets. */
static bool is_stated_whole(const struct evidence *evidence, const struct type_layout *layout)
{
    return evidence->is_in_frame || evidence->stated.count >= layout->count;
}

/* False if parameters that are not listed may have come before it. */
static bool place_parameter(struct convention *convention, const struct type_layout *layout,
                            const struct evidence *evidence, bool has_gaps,
                            struct location *location)
{
    const struct location *stated = &evidence->stated;
    struct convention next = *convention;
    *location = convention_parameter(&next, layout);
    if (!has_gaps && location->items->kind == PIECE_MEMORY) {
        *convention = next;
        return true;
    }
    /* DWARF may also name only the place above the frame where a register will be spilled. */
    bool may_be_spill = stated->count && stated->items->kind == PIECE_MEMORY && location->count &&
                        location->items->kind != PIECE_MEMORY;
    bool is_in_turn = !stated->count || may_be_spill || agree(stated, location);
    if (!is_in_turn) {
        next = *convention;
        catch_up(&next, stated);
        *location = convention_parameter(&next, layout);
    }
    if (!is_in_turn && location->count && location->items->kind == PIECE_MEMORY &&
        stated->items->kind == PIECE_MEMORY && !stated->items->offset &&
        is_stated_whole(evidence, layout))
        location->items->displacement = stated->items->displacement;
    else if (!agree(stated, location))
        location->count = 0;
    *convention = next;
    return is_in_turn;
}

static bool has_registers(const struct signature *signature)
{
    const struct symbol *symbol = image_symbol_at(signature->reader.image, signature->address);
    return symbol && symbol->flags & SYMBOL_GO;
}

/* Results start afresh with the registers, but on the stack they follow the parameters. */
static void place_results(struct signature *signature, struct convention *convention)
{
    struct type_layout layout;
    convention_end_parameters(convention);
    vec_each(result, &signature->results) {
        if (!type_layout_read(&signature->reader, result->type, &layout))
            return;
        result->location = convention_result(convention, &layout);
        if (signature->has_gaps && result->location.items->kind == PIECE_MEMORY)
            result->location.count = 0;
    }
}

/* DWARF leaves out parameters called _, and a generic function's dictionary. Callers leave room on
 * the stack even for those that come in registers, so the total shows whether any is missing. */
static bool lists_all_parameters(struct signature *signature)
{
    struct convention stack = {.kind = CONVENTION_GO}, spills = stack;
    struct type_layout layout;
    vec_each(formal, &signature->parameters) {
        if (!type_layout_read(&signature->reader, formal->type, &layout))
            return false;
        if (convention_parameter(&stack, &layout).items->kind != PIECE_MEMORY) {
            layout.has_array = true; /* which is never in registers */
            convention_parameter(&spills, &layout);
        }
    }
    convention_end_parameters(&stack);
    convention_end_parameters(&spills);
    vec_each(result, &signature->results) {
        if (!type_layout_read(&signature->reader, result->type, &layout))
            return false;
        convention_result(&stack, &layout);
    }
    convention_end_parameters(&stack);
    return stack.stack_bytes + spills.stack_bytes ==
           image_go_argument_bytes(signature->reader.image, signature->address);
}

void locate_go_formals(struct signature *signature)
{
    struct convention convention = {.kind = CONVENTION_GO};
    bool is_conventional = has_registers(signature);
    signature->has_gaps = is_conventional && !lists_all_parameters(signature);
    vec_each(formal, &signature->parameters) {
        struct evidence evidence = {0};
        struct type_layout layout;
        evidence_read(signature, formal, &evidence);
        if (!has_registers(signature) && evidence.is_in_frame)
            formal->location = evidence.stated;
        is_conventional =
            is_conventional && type_layout_read(&signature->reader, formal->type, &layout);
        if (is_conventional)
            signature->has_gaps |= !place_parameter(&convention, &layout, &evidence,
                                                    signature->has_gaps, &formal->location);
        formal->missing = evidence_reason(&evidence, formal);
    }
    if (is_conventional)
        place_results(signature, &convention);
}
