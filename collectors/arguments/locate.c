#include "collectors/arguments/locate.h"

#include "collectors/arch/scan.h"
#include "collectors/arguments/expressions.h"
#include "collectors/arguments/type_layout.h"
#include "collectors/symbols/image_raw.h"

#include <dwarf.h>

#define GONE "the compiler has optimised it out"
#define UNPLACED "the debug information does not say where it is as the function starts"

enum {
    UNSIZED_BYTES = 1 << 20 /* stands for the size of a type that is only declared */
};

/* What each witness says of one parameter. */
struct evidence {
    struct location stated, traced, conventional;
    struct piece claim; /* the first place that DWARF names, even for a changed value */
    bool is_described;  /* DWARF has a location for it somewhere */
    bool is_constant;
    bool is_in_frame; /* its one location is in the function's frame, as all are at -O0 */
};

static uint32_t size_of(const struct formal *formal)
{
    uint32_t size = type_size(formal->type);
    return size ? size : UNSIZED_BYTES;
}

enum convention_kind locate_convention(const struct signature *signature)
{
    return signature->language == LANGUAGE_GO ? CONVENTION_GO : CONVENTION_C;
}

static struct bytes code_at(const struct signature *signature, uint64_t address)
{
    struct bytes code = {0};
    code.data = image_bytes(signature->reader.image, address, &code.size);
    return code.data ? code : (struct bytes){0};
}

bool locate_moves_until(const struct signature *signature, uint64_t site, struct moves *moves)
{
    moves_init(moves);
    uint64_t bytes = site - signature->address;
    struct bytes code = bytes_slice(code_at(signature, signature->address), 0, bytes);
    return code.size == bytes && moves_follow(moves, code);
}

/* Other registers hold what belongs to the caller. */
static bool can_come_in(const struct signature *signature, const struct piece *piece)
{
    if (piece->kind == PIECE_VECTOR || piece->base == PIECE_NO_BASE || piece->base == MACHINE_PC)
        return true;
    if (piece->base == MACHINE_STACK_POINTER)
        return piece->kind != PIECE_VALUE && piece->displacement >= MACHINE_WORD;
    return convention_argument_index(locate_convention(signature), piece->base) >= 0;
}

/* Only GCC tells the value that came in from what the first statements have made of it. */
static bool may_be_changed(const struct signature *signature, const struct piece *piece)
{
    return !signature->is_from_gcc && piece->kind == PIECE_VALUE && !piece_is_register(piece);
}

static struct location incoming(const struct signature *signature, struct location all,
                                struct piece *claim)
{
    struct location kept = {0};
    vec_each(piece, &all) {
        /* Go also names the place where it will spill a register. */
        bool may_be_spill = signature->language == LANGUAGE_GO && piece->kind == PIECE_MEMORY;
        if (!can_come_in(signature, piece) || may_be_spill)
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
    return incoming(signature, expression_location(expression, &context, size_of(formal)), claim);
}

static bool uses_stack(const struct expression *expression)
{
    for (size_t i = 0; i < expression->count; i++) {
        unsigned atom = expression->steps[i].atom;
        if (atom == DW_OP_fbreg || atom == DW_OP_breg0 + MACHINE_STACK_POINTER ||
            atom == DW_OP_breg0 + MACHINE_FRAME_POINTER)
            return true;
    }
    return false;
}

/* A list whose first entry has only some of the pieces may have the rest in the next few. */
static void trace_list(const struct signature *signature, const struct formal *formal,
                       struct evidence *evidence)
{
    struct expression expression;
    struct moves moves;
    uint64_t address = signature->address;
    for (int i = 0;
         i < 4 && expression_after(formal->entry, DW_AT_location, address, &expression) &&
         locate_moves_until(signature, expression.start, &moves);
         i++) {
        struct location later =
            evaluate(signature, formal, &expression, &moves, false, &evidence->claim);
        location_append(&evidence->traced, &later);
        address = expression.start;
        if (expression.steps[expression.count - 1].atom != DW_OP_piece)
            return;
    }
}

static void read_dwarf(const struct signature *signature, const struct formal *formal,
                       struct evidence *evidence)
{
    struct expression expression;
    struct moves moves;
    if (!formal->entry.addr)
        return;
    if (!expression_from(formal->entry, DW_AT_location, signature->address, &expression)) {
        evidence->is_constant =
            expression_constant(formal->entry, size_of(formal), &evidence->stated);
        return;
    }
    evidence->is_described = true;
    evidence->is_in_frame = !expression.is_in_list && uses_stack(&expression);
    moves_init(&moves);
    bool holds = expression.start <= signature->address;
    bool is_fixed = !evidence->is_in_frame || expression.steps->atom == DW_OP_fbreg;
    if (holds && is_fixed)
        evidence->stated =
            evaluate(signature, formal, &expression, &moves, false, &evidence->claim);
    if (signature->language == LANGUAGE_GO)
        return;
    if (!expression.is_in_list && !evidence->stated.count) {
        moves_follow_prologue(&moves, code_at(signature, signature->address));
        evidence->traced = evaluate(signature, formal, &expression, &moves, true, &evidence->claim);
    } else if (expression.is_in_list &&
               (!holds || expression.steps[expression.count - 1].atom == DW_OP_piece)) {
        trace_list(signature, formal, evidence);
    }
}

static bool has_c_convention(const struct signature *signature)
{
    uint64_t convention = DW_CC_normal;
    entry_number(signature->function, DW_AT_calling_convention, &convention);
    return (signature->language == LANGUAGE_C || signature->language == LANGUAGE_CXX) &&
           convention == DW_CC_normal;
}

static bool has_go_convention(const struct signature *signature)
{
    const struct symbol *symbol = image_symbol_at(signature->reader.image, signature->address);
    return signature->language == LANGUAGE_GO && symbol && symbol->flags & SYMBOL_GO;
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
    struct convention convention = {.kind = locate_convention(signature)};
    struct type_layout layout;
    bool is_go = has_go_convention(signature);
    if (signature->language == LANGUAGE_RUST && signature->results.count)
        place_rust_result(signature, signature->results.items);
    if (!is_go && !has_c_convention(signature))
        return;
    if (!is_go && signature->results.count) {
        if (!type_layout_read(&signature->reader, signature->results.items->type, &layout))
            return;
        signature->results.items->location = convention_result(&convention, &layout);
    }
    vec_each(formal, &signature->parameters) {
        if (!type_layout_read(&signature->reader, formal->type, &layout))
            return;
        evidence++->conventional = convention_parameter(&convention, &layout);
    }
    convention_end_parameters(&convention);
    vec_each(formal, &signature->results) {
        if (!is_go || !type_layout_read(&signature->reader, formal->type, &layout))
            return;
        formal->location = convention_result(&convention, &layout);
    }
}

static const struct piece *first_piece(const struct location *location)
{
    const struct piece *first = location->items;
    return location->count && first->offset == 0 && first->base != PIECE_NO_BASE ? first : NULL;
}

static bool same_place(const struct piece *a, const struct piece *b)
{
    return a->kind == b->kind &&
           (a->kind == PIECE_VECTOR || (a->base == b->base && a->displacement == b->displacement));
}

static bool differ(const struct location *a, const struct location *b)
{
    return first_piece(a) && first_piece(b) && !same_place(first_piece(a), first_piece(b));
}

/* LLVM may drop arguments, but it keeps their order. */
static bool are_in_order(const struct piece *earlier, const struct piece *later)
{
    int first = convention_argument_index(CONVENTION_C, earlier->base);
    int second = convention_argument_index(CONVENTION_C, later->base);
    if (first >= 0 && second >= 0)
        return first < second;
    return first >= 0 || second >= 0 || earlier->displacement < later->displacement;
}

static bool has_place(const struct location *location, const struct piece *place)
{
    vec_each(piece, location)
        if (same_place(piece, place))
            return true;
    return false;
}

/* After `a = b`, LLVM says that a is where b is, even before the first instruction. */
static void drop_assigned(struct evidence *evidence, size_t count)
{
    for (struct evidence *own = evidence; own < evidence + count; own++) {
        if (!own->claim.kind || has_place(&own->conventional, &own->claim))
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
    if (signature->language == LANGUAGE_GO)
        return true;
    return !signature->is_clone && (signature->is_from_gcc || is_plain || signature->is_exported);
}

static uint32_t bytes_in(const struct location *location)
{
    uint32_t bytes = 0;
    vec_each(piece, location)
        bytes += piece->size;
    return bytes;
}

/* LLVM's callers pass anything for an argument that goes unused, and each register of a struct is
 * an argument to it. */
static bool is_seen_in_use(const struct piece *piece, const struct evidence *evidence)
{
    return piece->kind == PIECE_VECTOR || same_place(piece, &evidence->claim) ||
           has_place(&evidence->stated, piece) || has_place(&evidence->traced, piece);
}

static void weigh(struct signature *signature, struct evidence *evidence)
{
    bool is_go = signature->language == LANGUAGE_GO;
    bool is_llvm = !is_go && !signature->is_from_gcc;
    if (is_llvm)
        drop_assigned(evidence, signature->parameters.count);
    bool passes_all = !is_llvm || is_unoptimised(signature, evidence);
    bool is_kept = keeps_convention(signature, evidence);
    if (is_go && !is_kept)
        vec_each(result, &signature->results)
            result->location.count = 0;
    vec_each(formal, &signature->parameters) {
        /* Go leaves padding out of its pieces, which moves those that follow. */
        if ((is_go && bytes_in(&evidence->stated) != type_size(formal->type)) ||
            (is_llvm && signature->is_exported && evidence->is_constant))
            evidence->stated.count = 0;
        vec_each(piece, &evidence->conventional)
            if (is_kept && (passes_all || is_seen_in_use(piece, evidence)))
                location_add(&formal->location, *piece, piece->offset, piece->size);
        location_append(&formal->location, &evidence->stated);
        location_append(&formal->location, &evidence->traced);
        formal->missing = evidence->is_described && !formal->location.count ? UNPLACED : GONE;
        evidence++;
    }
}

/* An inlined copy has no convention and no prologue. Its stack slots may not be filled yet. */
void locate_inlined(struct signature *signature, int32_t frame_offset)
{
    struct moves moves;
    moves_init(&moves);
    struct expression_context context = {.moves = &moves};
    context.frame_address =
        piece_plus(piece_in_register(MACHINE_STACK_POINTER), (uint64_t)frame_offset + MACHINE_WORD);
    if (signature->is_from_gcc)
        context.frame_base = context.frame_address;
    vec_each(formal, &signature->parameters) {
        struct expression expression;
        formal->missing = "in some inlined copies, the compiler has not kept it";
        if (!formal->entry.addr)
            continue;
        if (!expression_from(formal->entry, DW_AT_location, signature->address, &expression))
            expression_constant(formal->entry, size_of(formal), &formal->location);
        else if (expression.start <= signature->address &&
                 (expression.is_in_list || !uses_stack(&expression)))
            formal->location = expression_location(&expression, &context, size_of(formal));
    }
    vec_each(result, &signature->results)
        result->missing = "an inlined copy does not return";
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
    signature->is_exported =
        !signature->is_from_gcc && signature->language != LANGUAGE_GO && is_exported(signature);
    struct evidence *evidence = xcalloc(signature->parameters.count + 1, sizeof *evidence);
    for (size_t i = 0; i < signature->parameters.count; i++)
        read_dwarf(signature, &signature->parameters.items[i], &evidence[i]);
    apply_convention(signature, evidence);
    weigh(signature, evidence);
    vec_each(result, &signature->results)
        result->missing = "it is not certain how a result of its type is returned here";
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
    uses->is_used = moves_use_result(code_at(uses->signature, return_address));
}

/* A function whose callers are all known need not compute what they ignore, or know already. */
void locate_check_result(struct signature *signature)
{
    struct formal *result = signature->results.items;
    if (signature->has_checked_result || !signature->results.count || !result->location.count ||
        result->location.items->kind != PIECE_VALUE || signature->language == LANGUAGE_GO)
        return;
    signature->has_checked_result = true;
    bool is_optimised = signature->language == LANGUAGE_RUST ||
                        entry_flag(signature->function, DW_AT_call_all_calls) ||
                        entry_flag(signature->function, DW_AT_GNU_all_call_sites);
    bool is_local = signature->language == LANGUAGE_RUST || !signature->is_exported;
    if (signature->is_from_gcc ? !signature->is_clone : !is_optimised || !is_local)
        return;
    struct result_uses uses = {.signature = signature};
    scan_each_direct_call(signature->reader.image, look_at_call, &uses);
    if (uses.is_called && !uses.is_used) {
        result->location.count = 0;
        result->missing = "no caller is seen to use it, so the compiler may have dropped it";
    }
}

struct formal locate_variable(struct signature *signature, Dwarf_Die variable)
{
    struct formal formal = {entry_name(variable), entry_type(variable), variable,
                            .missing = "it is thread-local, or has been optimised out"};
    struct moves none = {0};
    struct expression expression;
    if (!expression_from(variable, DW_AT_location, signature->address, &expression))
        expression_constant(variable, size_of(&formal), &formal.location);
    else if (!expression.is_in_list)
        formal.location = expression_location(
            &expression, &(struct expression_context){.moves = &none}, size_of(&formal));
    return formal;
}
