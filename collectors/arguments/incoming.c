#include "collectors/arguments/incoming.h"

#include "collectors/symbols/scopes.h"

#include <dwarf.h>

struct copy_start {
    struct signature *signature;
    const struct expression_context *context;
    bool has_view;
    uint64_t view;
    VEC(struct piece) callers; /* where the variables of the scopes around the copy are */
};

/* The entry names one beginning. Any other is a row of the line table, at the declaration. */
static bool find_view(const struct signature *signature, uint64_t *view)
{
    Dwarf_Die copy = signature->function, unit;
    Dwarf_Attribute attribute;
    Dwarf_Addr named = 0;
    if (!signature->is_from_gcc || !dwarf_diecu(&copy, &unit, NULL, NULL) ||
        dwarf_formaddr(dwarf_attr(&copy, DW_AT_entry_pc, &attribute), &named) != 0)
        return false;
    if (named == signature->address) {
        entry_number(copy, DW_AT_GNU_entry_view, view);
        return true;
    }
    const struct line_table *lines = line_table_of(signature->reader.image, &unit);
    size_t first = line_table_seek(lines, signature->address);
    for (size_t i = first; i < lines->count && lines->rows[i].address == signature->address; i++) {
        const struct line_row *row = &lines->rows[i];
        *view = i - first;
        if (row->is_statement && row->line == entry_integer(&copy, DW_AT_decl_line) &&
            row->column == entry_integer(&copy, DW_AT_decl_column))
            return true;
    }
    return false;
}

/* One fixed place in the frame holds nothing until the copy has stored the value there. */
static struct location location_of(const struct copy_start *start, const struct formal *formal)
{
    struct location location = {0};
    struct expression expression;
    if (!expression_constant(formal->entry, formal_size(formal), &location) &&
        expression_at(formal->entry, DW_AT_location, start->signature->address, &expression) &&
        (expression.is_in_list || !expression_uses_stack(&expression)))
        location = expression_location(&expression, start->context, formal_size(formal));
    return location;
}

static void add_callers_variable(struct copy_start *start, Dwarf_Die variable)
{
    struct location location =
        location_of(start, &(struct formal){.type = entry_type(variable), .entry = variable});
    vec_each(piece, &location)
        vec_push(&start->callers, *piece);
}

/* Goes down from the host, each time into the last entry that does not come after the copy's. */
static void find_callers_variables(struct copy_start *start)
{
    struct signature *signature = start->signature;
    Dwarf_Die unit, scope, child;
    if (!debug_function_at(signature->reader.image, signature->address, &unit, &scope, NULL))
        return;
    Dwarf_Off own = dwarf_dieoffset(&signature->function);
    struct type_reader reader = type_reader_of(signature->reader.image);
    while (dwarf_dieoffset(&scope) < own && dwarf_child(&scope, &child) == 0 &&
           type_reader_spend(&reader)) {
        scope = child;
        do {
            if (dwarf_dieoffset(&child) <= own)
                scope = child;
            if (dwarf_tag(&child) == DW_TAG_variable ||
                dwarf_tag(&child) == DW_TAG_formal_parameter)
                add_callers_variable(start, child);
        } while (type_reader_spend(&reader) && dwarf_siblingof(&child, &child) == 0);
    }
}

static bool is_filled_by_caller(const struct copy_start *start, const struct piece *piece)
{
    /* The compiler may have folded an assignment into a constant or a sum. */
    if (piece->kind == PIECE_VALUE && !piece_is_register(piece))
        return false;
    if (piece->kind == PIECE_VALUE && start->signature->arrival->prepared >> piece->base & 1)
        return true;
    vec_each(other, &start->callers)
        if (piece_is_at(other, piece))
            return true;
    return piece->kind == PIECE_VECTOR;
}

/* After `a = b`, a is where b is, whether DWARF says where that is or not. */
static bool is_shared(const struct signature *signature, const struct location *locations,
                      size_t own, const struct piece *piece)
{
    const struct formal *formals = signature->parameters.items;
    for (size_t i = 0; piece->kind != PIECE_VECTOR && i < signature->parameters.count; i++)
        if (i != own && (locations[i].count ? location_has(&locations[i], piece)
                                            : type_bare(formals[i].type).addr ==
                                                  type_bare(formals[own].type).addr))
            return true;
    return false;
}

/* The store that fills a parameter's own place in the frame may come later, or be dropped. */
static bool may_be_in_frame(const struct piece *piece)
{
    return (piece->kind == PIECE_MEMORY || piece->kind == PIECE_INDIRECT) &&
           piece->base != MACHINE_PC;
}

static void locate_parameter(const struct copy_start *start, const struct location *locations,
                             size_t index)
{
    const struct signature *signature = start->signature;
    struct formal *formal = &signature->parameters.items[index];
    struct location location = locations[index];
    bool is_incoming = !formal_can_be_assigned(signature, formal);
    if (start->has_view && expression_has_list(formal->entry)) {
        struct expression expression;
        is_incoming = true;
        location = expression_in_view(formal->entry, signature->address, start->view, &expression)
                       ? expression_location(&expression, start->context, formal_size(formal))
                       : (struct location){0};
    }
    vec_each(piece, &location) {
        if (!signature->arrival || (is_incoming && !may_be_in_frame(piece)) ||
            (is_filled_by_caller(start, piece) && !is_shared(signature, locations, index, piece)))
            location_add(&formal->location, *piece, piece->offset, piece->size);
        else if (!is_incoming)
            formal->missing = "in some inlined copies, it may be a value that the function "
                              "assigns; a const parameter would be certain";
    }
}

void incoming_locate(struct signature *signature, const struct expression_context *context)
{
    struct copy_start start = {signature, .context = context};
    start.has_view = signature->arrival && find_view(signature, &start.view);
    if (signature->arrival)
        find_callers_variables(&start);
    struct formals *formals = &signature->parameters;
    struct location *locations = xcalloc(formals->count + 1, sizeof *locations);
    for (size_t i = 0; i < formals->count; i++)
        if (formals->items[i].entry.addr)
            locations[i] = location_of(&start, &formals->items[i]);
    for (size_t i = 0; i < formals->count; i++) {
        formals->items[i].missing = "in some inlined copies, the compiler has not kept it";
        if (formals->items[i].entry.addr)
            locate_parameter(&start, locations, i);
    }
    free(locations);
    vec_finish(&start.callers);
}
