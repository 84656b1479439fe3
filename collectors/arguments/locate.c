#include "collectors/arguments/locate.h"

#include "collectors/arch/scan.h"
#include "collectors/arguments/evidence.h"
#include "collectors/arguments/locate_go.h"
#include "collectors/arguments/locate_inside.h"
#include "collectors/arguments/sequences.h"
#include "collectors/arguments/type_layout.h"
#include "collectors/symbols/image_raw.h"

#include <dwarf.h>

static bool has_c_convention(const struct signature *signature)
{
    uint64_t convention = DW_CC_normal;
    entry_number(signature->function, DW_AT_calling_convention, &convention);
    return (signature->language == LANGUAGE_C || signature->language == LANGUAGE_CXX) &&
           convention == DW_CC_normal;
}

/* Rust's convention is its own, but agrees with C's on one word, on a pointer with a length, and on
 * what is too large for registers. */
static void place_rust_result(struct signature *signature, struct formal *result)
{
    struct type_layout layout;
    bool is_known = type_layout_read(&signature->reader, result->type, &layout);
    bool is_pair = *entry_name(result->type) == '&' && layout.count == 2;
    if (layout.size > 2 * MACHINE_WORD || (is_known && (layout.count == 1 || is_pair)))
        result->location = convention_result(&(struct convention){CONVENTION_C, 0, 0, 0}, &layout);
}

/* Once one type is not understood, nothing after it can be placed. */
static void apply_convention(struct signature *signature, struct evidence *evidence)
{
    struct convention convention = {.kind = CONVENTION_C};
    struct type_layout layout;
    if (signature->language == LANGUAGE_RUST && signature->results.count)
        place_rust_result(signature, signature->results.items);
    if (!has_c_convention(signature))
        return;
    vec_each(result, &signature->results) {
        if (!type_layout_read(&signature->reader, result->type, &layout))
            return;
        result->location = convention_result(&convention, &layout);
    }
    vec_each(formal, &signature->parameters) {
        if (!type_layout_read(&signature->reader, formal->type, &layout))
            return;
        evidence++->conventional = convention_parameter(&convention, &layout);
    }
}

/* Where the address of an object comes on the stack, LLVM says that the object itself is there.
 * Rust passes most objects of over a word so, but not to an extern "C" function, which DWARF does
 * not mark. That leaves only its own types, such as String, certain. */
static void correct_stacked_object(struct signature *signature, const struct formal *formal,
                                   struct location *location)
{
    struct piece *piece = location->items;
    struct type_layout layout;
    if (location->count != 1 || piece->kind != PIECE_MEMORY ||
        piece->base != MACHINE_STACK_POINTER || piece->size != formal_size(formal))
        return;
    if (signature->language != LANGUAGE_RUST) {
        if (type_layout_read(&signature->reader, formal->type, &layout) && layout.has_address)
            piece->kind = PIECE_INDIRECT;
    } else if (piece->size > MACHINE_WORD) {
        piece->kind = PIECE_INDIRECT;
        location->count = piece->size > 2 * MACHINE_WORD &&
                          sequence_of(&signature->reader, formal->type).form != SEQUENCE_NONE;
    }
}

static const struct piece *first_piece(const struct location *location)
{
    const struct piece *first = location->items;
    return location->count && first->offset == 0 && first->base != PIECE_NO_BASE ? first : NULL;
}

static bool differ(const struct location *a, const struct location *b)
{
    return first_piece(a) && first_piece(b) && !piece_is_at(first_piece(a), first_piece(b));
}

/* A compiler may drop arguments, but it keeps their order. */
static bool are_in_order(const struct piece *earlier, const struct piece *later)
{
    int first = convention_argument_index(CONVENTION_C, earlier->base);
    int second = convention_argument_index(CONVENTION_C, later->base);
    if (first >= 0 && second >= 0)
        return first < second;
    return first >= 0 || second >= 0 || earlier->displacement < later->displacement;
}

/* After `a = b`, DWARF can say that a is where b is, even before the first instruction. */
static void drop_assigned(struct evidence *evidence, size_t count)
{
    for (struct evidence *own = evidence; own < evidence + count; own++) {
        if (!own->claim.kind || location_has(&own->conventional, &own->claim))
            continue;
        for (const struct evidence *other = evidence; other < evidence + count; other++)
            if (other != own && other->claim.kind &&
                !(other < own ? are_in_order(&other->claim, &own->claim)
                              : are_in_order(&own->claim, &other->claim)))
                own->stated.count = own->traced.count = 0;
    }
}

static bool is_unoptimised(const struct signature *signature, const struct evidence *evidence)
{
    for (size_t i = 0; i < signature->parameters.count; i++)
        if (!evidence[i].is_in_frame)
            return false;
    return signature->is_from_gcc || (!entry_flag(signature->function, DW_AT_call_all_calls) &&
                                      !entry_flag(signature->function, DW_AT_GNU_all_call_sites));
}

/* GCC renames a function whose arguments it has changed. LLVM changes those of any local one. */
static bool keeps_convention(const struct signature *signature, const struct evidence *evidence)
{
    bool is_plain = is_unoptimised(signature, evidence);
    for (size_t i = 0; i < signature->parameters.count; i++)
        if (differ(&evidence[i].stated, &evidence[i].conventional) ||
            (is_plain && differ(&evidence[i].traced, &evidence[i].conventional)))
            return false;
    return !signature->is_clone && (signature->is_from_gcc || is_plain || signature->is_exported);
}

/* LLVM's callers pass anything for an argument that goes unused, and each register of a struct is
 * an argument to it. */
static bool is_seen_in_use(const struct piece *piece, const struct evidence *evidence)
{
    return piece->kind == PIECE_VECTOR || piece_is_at(piece, &evidence->claim) ||
           location_has(&evidence->stated, piece) || location_has(&evidence->traced, piece);
}

static void weigh(struct signature *signature, struct evidence *evidence)
{
    bool is_llvm = !signature->is_from_gcc;
    drop_assigned(evidence, signature->parameters.count);
    bool passes_all = !is_llvm || is_unoptimised(signature, evidence);
    bool is_kept = keeps_convention(signature, evidence);
    vec_each(formal, &signature->parameters) {
        /* LLVM describes a constant that the function assigns just as one that it is given. */
        if (is_llvm && evidence->is_constant && formal_can_be_assigned(signature, formal))
            evidence->stated.count = 0;
        vec_each(piece, &evidence->conventional)
            if (is_kept && (passes_all || is_seen_in_use(piece, evidence)))
                location_add(&formal->location, *piece, piece->offset, piece->size);
        location_append(&formal->location, &evidence->stated);
        location_append(&formal->location, &evidence->traced);
        formal->missing = evidence_reason(evidence, formal);
        evidence++;
    }
}

/* A function whose callers are all known need not return what they ignore, or know already. */
static bool may_change_result(const struct signature *signature)
{
    if (signature->is_from_gcc)
        return signature->is_clone;
    return signature->language == LANGUAGE_RUST ||
           (!signature->is_exported && (entry_flag(signature->function, DW_AT_call_all_calls) ||
                                        entry_flag(signature->function, DW_AT_GNU_all_call_sites)));
}

/* Its callers know the address of a result in memory, so it is taken from the first argument. */
static void keep_result_address(struct signature *signature, const struct evidence *evidence)
{
    struct formal *result = signature->results.items;
    if (!signature->results.count || !result->location.count ||
        result->location.items->kind != PIECE_MEMORY || !may_change_result(signature))
        return;
    result->is_by_entry = true;
    result->location.items->base = MACHINE_FIRST_ARGUMENT;
    for (size_t i = 0; i < signature->parameters.count; i++)
        if (evidence[i].claim.kind && evidence[i].claim.base == MACHINE_FIRST_ARGUMENT)
            result->location.count = 0;
}

/* Link-time optimisation makes a function local without telling DWARF. */
static bool is_exported(const struct signature *signature)
{
    struct image *image = signature->reader.image;
    const struct symbol *symbol = image_symbol_at(image, signature->address);
    Elf64_Sym raw;
    return entry_flag(signature->function, DW_AT_external) && symbol &&
           image_find_raw_symbol(image, symbol->names[0], &raw) &&
           ELF64_ST_BIND(raw.st_info) != STB_LOCAL;
}

void locate_formals(struct signature *signature)
{
    if (signature->is_coroutine)
        return;
    if (signature->is_inside) {
        locate_inside(signature);
        return;
    }
    vec_each(result, &signature->results)
        result->missing = "it is not certain how a result of its type is returned here";
    if (signature->language == LANGUAGE_GO) {
        locate_go_formals(signature);
        return;
    }
    signature->is_exported = !signature->is_from_gcc && is_exported(signature);
    struct evidence *evidence = xcalloc(signature->parameters.count + 1, sizeof *evidence);
    for (size_t i = 0; i < signature->parameters.count; i++) {
        const struct formal *formal = &signature->parameters.items[i];
        evidence_read(signature, formal, &evidence[i]);
        correct_stacked_object(signature, formal, &evidence[i].stated);
        correct_stacked_object(signature, formal, &evidence[i].traced);
    }
    apply_convention(signature, evidence);
    weigh(signature, evidence);
    keep_result_address(signature, evidence);
    free(evidence);
}

struct result_uses {
    const struct signature *signature;
    bool is_called, is_used;
};

static void look_at_call(void *context, uint64_t target, uint64_t return_address)
{
    struct result_uses *uses = context;
    if (target != uses->signature->address || uses->is_used)
        return;
    uses->is_called = true;
    uses->is_used = true;
    vec_each(piece, &uses->signature->results.items->location)
        uses->is_used &=
            piece->kind != PIECE_VALUE ||
            moves_read_register(signature_code(uses->signature, return_address), piece->base);
}

void locate_check_result(struct signature *signature)
{
    struct formal *result = signature->results.items;
    if (signature->has_checked_result || !signature->results.count || !result->location.count ||
        result->location.items->kind == PIECE_MEMORY || signature->language == LANGUAGE_GO)
        return;
    signature->has_checked_result = true;
    if (!may_change_result(signature))
        return;
    struct result_uses uses = {.signature = signature};
    scan_each_direct_call(signature->reader.image, look_at_call, &uses);
    if (uses.is_called && !uses.is_used) {
        result->location.count = 0;
        result->missing = "no caller is seen to use it, so the compiler may have dropped it";
    }
}

/* A program that uses a library's variable gets a copy, which the library finds through its GOT. */
static uint64_t slot_of(const struct signature *signature, Dwarf_Die variable)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(&variable, DW_AT_linkage_name, &attribute));
    return entry_flag(variable, DW_AT_external)
               ? image_import_slot(signature->reader.image, name ? name : entry_name(variable))
               : 0;
}

struct formal locate_variable(struct signature *signature, Dwarf_Die variable)
{
    struct formal formal = {entry_name(variable), entry_type(variable), variable,
                            .missing = "it is thread-local, or has been optimised out"};
    struct moves none = {0};
    struct expression expression;
    uint64_t slot = slot_of(signature, variable);
    if (slot)
        location_add(&formal.location,
                     (struct piece){PIECE_INDIRECT, MACHINE_PC, .displacement = (int64_t)slot}, 0,
                     formal_size(&formal));
    else if (!expression_from(variable, DW_AT_location, signature->address, &expression))
        expression_constant(variable, formal_size(&formal), &formal.location);
    else if (!expression.is_in_list)
        formal.location = expression_location(
            &expression, &(struct expression_context){.moves = &none}, formal_size(&formal));
    return formal;
}
