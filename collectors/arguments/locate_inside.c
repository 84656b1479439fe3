#include "collectors/arguments/locate_inside.h"

#include "collectors/arguments/incoming.h"

#include <dwarf.h>

static struct piece frame_address(const struct signature *signature,
                                  const struct expression_context *context)
{
    struct image *image = signature->reader.image;
    struct piece address = {.kind = PIECE_UNKNOWN};
    uint32_t go_bytes = 0;
    if (image_go_frame_size(image, signature->address, &go_bytes))
        return piece_plus(piece_in_register(MACHINE_STACK_POINTER), go_bytes + MACHINE_WORD);
    Dwarf_Frame *frame = NULL;
    struct expression rule = {0};
    /* Only the plain rule, a register and an offset. */
    if (dwarf_cfi_addrframe(image_eh_frame(image), signature->address, &frame) == 0 &&
        dwarf_frame_cfa(frame, &rule.steps, &rule.count) == 0 && rule.count == 1 &&
        rule.steps->atom == DW_OP_bregx)
        address = expression_frame_base(&rule, context);
    free(frame);
    return address;
}

static int line_at(const struct signature *signature, uint64_t address)
{
    const char *file = NULL;
    int line = 0;
    return image_source_line(signature->reader.image, address, &file, &line) ? line : 0;
}

/* A line is past the prologue unless it is the function's first. 0 if that is not certain. */
static int line_past_prologue(const struct signature *signature)
{
    const struct symbol *host = image_symbol_at(signature->reader.image, signature->address);
    int line = host ? line_at(signature, signature->address) : 0;
    return line && line != line_at(signature, host->address) ? line : 0;
}

/* A variable with one place in the frame holds nothing until its declaration has been passed. */
static bool is_filled(const struct formal *formal, const struct expression *expression, int line)
{
    uint64_t declared = 0;
    return expression->is_in_list || !expression_uses_stack(expression) ||
           (entry_number(formal->entry, DW_AT_decl_line, &declared) && declared < (uint64_t)line);
}

/* Several statements may begin at one address, and the variable may change between them. */
static bool expression_of(const struct signature *signature, const struct formal *formal,
                          struct expression *expression)
{
    if (signature->line->has_view && expression_has_list(formal->entry))
        return expression_in_view(formal->entry, signature->address, signature->line->view,
                                  expression);
    return expression_at(formal->entry, DW_AT_location, signature->address, expression);
}

static void locate_variables(struct signature *signature, const struct expression_context *context)
{
    int line = line_past_prologue(signature);
    struct expression expression;
    vec_each(formal, &signature->parameters) {
        formal->missing = "at some of this line's code, it has no value yet or is optimised out";
        if (!signature->line->is_unsure &&
            !expression_constant(formal->entry, formal_size(formal), &formal->location) &&
            expression_of(signature, formal, &expression) && is_filled(formal, &expression, line))
            formal->location = expression_location(&expression, context, formal_size(formal));
    }
}

void locate_inside(struct signature *signature)
{
    struct moves moves;
    moves_init(&moves);
    struct expression_context context = {.moves = &moves};
    context.frame_address = frame_address(signature, &context);
    Dwarf_Die unit, host;
    struct expression expression;
    if (debug_function_at(signature->reader.image, signature->address, &unit, &host, NULL) &&
        expression_at(host, DW_AT_frame_base, signature->address, &expression))
        context.frame_base = expression_frame_base(&expression, &context);
    if (signature->arrival && !signature->arrival->address)
        vec_each(formal, &signature->parameters)
            formal->missing = "in some places, one probe serves two beginnings of its code";
    else if (signature->line)
        locate_variables(signature, &context);
    else
        incoming_locate(signature, &context);
    vec_each(result, &signature->results)
        result->missing = "an inlined copy does not return";
}
