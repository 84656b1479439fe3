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

/* False if parameters that are not listed have come before it. */
static bool place_parameter(struct convention *convention, const struct type_layout *layout,
                            const struct location *stated, struct location *location)
{
    struct convention next = *convention;
    *location = convention_parameter(&next, layout);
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
        stated->items->kind == PIECE_MEMORY)
        *location = *stated;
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

void locate_go_formals(struct signature *signature)
{
    struct convention convention = {.kind = CONVENTION_GO};
    bool is_conventional = has_registers(signature);
    vec_each(formal, &signature->parameters) {
        struct evidence evidence = {0};
        struct type_layout layout;
        evidence_read(signature, formal, &evidence);
        if (!has_registers(signature) && evidence.is_in_frame)
            formal->location = evidence.stated;
        is_conventional =
            is_conventional && type_layout_read(&signature->reader, formal->type, &layout);
        if (is_conventional)
            signature->has_gaps |=
                !place_parameter(&convention, &layout, &evidence.stated, &formal->location);
        formal->missing = evidence_reason(&evidence, formal);
    }
    if (is_conventional)
        place_results(signature, &convention);
}
