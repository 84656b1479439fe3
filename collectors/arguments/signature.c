#include "collectors/arguments/signature.h"

#include "collectors/symbols/coroutines.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_ORIGINS = 8,
    UNSIZED_BYTES = 1 << 20,
};

/* A copy of a function, and each of its parameters, refers to the one in the source. */
static Dwarf_Die origin_of(Dwarf_Die entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (int i = 0;
         i < MOST_ORIGINS &&
         dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute), &origin);
         i++)
        entry = origin;
    return entry;
}

static void add_formal(struct formals *formals, Dwarf_Die entry)
{
    if (formals->count < SIGNATURE_MAX_FORMALS && dwarf_tag(&entry) == DW_TAG_formal_parameter)
        vec_push(formals, (struct formal){entry_name(entry), entry_type(entry), .entry = entry});
}

static void read_formals(struct signature *signature, Dwarf_Die function, struct formals *formals)
{
    Dwarf_Die child, packed;
    for (int end = dwarf_child(&function, &child); !end && type_reader_spend(&signature->reader);
         end = dwarf_siblingof(&child, &child)) {
        add_formal(formals, child);
        signature->is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack)
            continue;
        for (int last = dwarf_child(&child, &packed); !last;
             last = dwarf_siblingof(&packed, &packed))
            add_formal(formals, packed);
    }
}

/* A copy may list the parameters in another order, and leave some out. */
static void read_parameters(struct signature *signature)
{
    struct formals own = {0}, original = {0};
    read_formals(signature, signature->function, &own);
    read_formals(signature, origin_of(signature->function), &original);
    vec_each(formal, &original) {
        Dwarf_Die source = origin_of(formal->entry);
        formal->entry = (Dwarf_Die){0};
        vec_each(copy, &own) {
            if (copy->entry.addr && origin_of(copy->entry).addr == source.addr) {
                formal->entry = copy->entry;
                copy->entry = (Dwarf_Die){0};
                break;
            }
        }
        /* Only some variants of a constructor take these. */
        if (formal->entry.addr || strncmp(formal->name, "__", 2) != 0 ||
            !entry_flag(source, DW_AT_artificial))
            vec_push(&signature->parameters, *formal);
    }
    vec_each(copy, &own)
        if (copy->entry.addr && !dwarf_hasattr(&copy->entry, DW_AT_abstract_origin))
            vec_push(&signature->parameters, *copy);
    vec_finish(&own);
    vec_finish(&original);
    Dwarf_Die type = entry_type(signature->function);
    if (type.addr)
        vec_push(&signature->results, (struct formal){"", .type = type});
}

static bool has_formal(const struct formals *formals, const char *name)
{
    vec_each(formal, formals)
        if (*name && strcmp(formal->name, name) == 0)
            return true;
    return false;
}

/* Go lists results among the parameters, and some of either twice. Its own names start with ~. */
static void read_go_parameters(struct signature *signature)
{
    struct formals all = {0};
    read_formals(signature, signature->function, &all);
    vec_each(formal, &all) {
        struct formals *formals = entry_flag(formal->entry, DW_AT_variable_parameter)
                                      ? &signature->results
                                      : &signature->parameters;
        if (*formal->name == '&') { /* it is about to be moved to the heap */
            *formal = (struct formal){formal->name + 1, .type = type_target(formal->type)};
        }
        if (strcmp(formal->name, "_") == 0 || !has_formal(formals, formal->name))
            vec_push(formals, *formal);
    }
    vec_finish(&all);
    struct formals *both[] = {&signature->parameters, &signature->results};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        vec_each(formal, both[i])
            if (*formal->name == '~' || strcmp(formal->name, "_") == 0)
                formal->name = "";
}

static struct signature *create(struct image *image, uint64_t address, Dwarf_Die function)
{
    Dwarf_Die unit = {0};
    Dwarf_Attribute attribute;
    dwarf_diecu(&function, &unit, NULL, NULL);
    const char *producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
    struct signature *signature = xcalloc(1, sizeof *signature);
    *signature = (struct signature){
        .reader = type_reader_of(image),
        .arena = arena_create(),
        .address = address,
        .function = function,
        .language = language_of(unit),
        .is_from_gcc = producer && strncmp(producer, "GNU ", strlen("GNU ")) == 0,
    };
    return signature;
}

/* The resume function's own parameters and result mean nothing to the coroutine's author. */
static void take_coroutine(struct signature *signature, const struct coroutine *coroutine)
{
    Dwarf_Die unit, ramp;
    struct error error = {0};
    signature->parameters.count = signature->results.count = 0;
    if (coroutine->ramp &&
        debug_function_at(signature->reader.image, coroutine->ramp, &unit, &ramp, &error))
        read_formals(signature, origin_of(ramp), &signature->parameters);
    coroutine_formals(&signature->reader, coroutine, &signature->parameters);
    signature->is_coroutine = true;
}

/* Its locations are in terms of the object, as if that were the first argument. */
static void take_inlined_future(struct signature *signature)
{
    struct coroutine coroutine = {.compiler = COROUTINE_RUSTC};
    signature->parameters.count = signature->results.count = 0;
    if (coroutine_read_inlined_frame(signature->reader.image, signature->function, &coroutine.frame,
                                     NULL))
        take_coroutine(signature, &coroutine);
}

static bool enter_scope(struct signature *signature, Dwarf_Die *scope)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end && type_reader_spend(&signature->reader);
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block &&
            dwarf_haspc(&child, signature->line->address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* Such a variable does not yet hide one of an outer block. A parameter may be on a later line than
 * its function's name. */
static bool is_declared_later(const struct signature *signature, Dwarf_Die variable)
{
    uint64_t declared = 0;
    return dwarf_tag(&variable) == DW_TAG_variable &&
           entry_number(variable, DW_AT_decl_line, &declared) &&
           declared > (uint64_t)signature->line->line;
}

static void add_variables(struct signature *signature, Dwarf_Die scope)
{
    struct formals *formals = &signature->parameters;
    Dwarf_Die child;
    for (int end = dwarf_child(&scope, &child); !end && formals->count < SIGNATURE_MAX_FORMALS;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        const char *name = entry_name(child);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && *name &&
            !strchr("~&.", *name) && !has_formal(formals, name) &&
            !dwarf_hasattr(&child, DW_AT_declaration) && !is_declared_later(signature, child))
            vec_push(formals, (struct formal){name, entry_type(child), .entry = child});
    }
}

/* Those of an inner block come first, and hide others of the same name. */
static void read_variables(struct signature *signature)
{
    Dwarf_Die scopes[TYPE_MAX_DEPTH] = {signature->function};
    size_t count = 1;
    for (Dwarf_Die scope = scopes[0]; count < COUNT_OF(scopes) && enter_scope(signature, &scope);)
        scopes[count++] = scope;
    while (count--)
        add_variables(signature, scopes[count]);
}

struct signature *signature_read(struct code_point point, struct error *error)
{
    Dwarf_Die unit, function;
    if (point.copy || point.line)
        function = *(const Dwarf_Die *)(point.copy ? point.copy : point.line->function);
    else if (!debug_function_at(point.image, point.address, &unit, &function, error))
        return NULL;
    struct signature *signature = create(point.image, point.address, function);
    signature->is_inside = point.copy || point.line;
    signature->line = point.line;
    signature->arrival = point.arrival;
    if (point.line)
        read_variables(signature);
    else if (signature->language == LANGUAGE_GO)
        read_go_parameters(signature);
    else
        read_parameters(signature);
    if (point.copy && entry_is_async_body(function))
        take_inlined_future(signature);
    if (signature->is_inside)
        return signature;
    const struct symbol *symbol = image_symbol_at(point.image, point.address);
    signature->is_clone = symbol && symbol->flags & (SYMBOL_CLONE | SYMBOL_PART);
    const struct coroutine *coroutine = coroutine_at(point.image, point.address);
    if (coroutine && !coroutine->doubt)
        take_coroutine(signature, coroutine);
    return signature;
}

void signature_destroy(struct signature *signature)
{
    if (!signature)
        return;
    vec_finish(&signature->parameters);
    vec_finish(&signature->results);
    arena_release(signature->arena);
    free(signature);
}

static const char *joined(struct signature *signature, const struct formals *formals)
{
    const char *text = "";
    vec_each(formal, formals)
        text = arena_printf(
            signature->arena, "%s%s%s", text, *text ? ", " : "",
            type_declaration(formal->type, formal->name, signature->language, signature->arena));
    return text;
}

const char *signature_text(struct signature *signature)
{
    const char *parameters = joined(signature, &signature->parameters);
    const char *results = joined(signature, &signature->results);
    if (signature->is_variadic)
        parameters = arena_printf(signature->arena, "%s%s...", parameters, *parameters ? ", " : "");
    if (signature->results.count > 1)
        results = arena_printf(signature->arena, "(%s)", results);
    return arena_printf(signature->arena, "(%s)%s%s", parameters, *results ? " -> " : "", results);
}

bool formal_can_be_assigned(const struct signature *signature, const struct formal *formal)
{
    enum type_kind kind = type_kind(formal->type);
    if (signature->language == LANGUAGE_RUST)
        return strcmp(formal->name, "self") != 0 ||
               (kind != TYPE_POINTER && kind != TYPE_REFERENCE);
    return !type_is_const(formal->type) && kind != TYPE_REFERENCE &&
           !(formal->entry.addr && entry_flag(formal->entry, DW_AT_artificial));
}

uint32_t formal_size(const struct formal *formal)
{
    uint32_t size = type_size(formal->type);
    return size ? size : UNSIZED_BYTES;
}

struct bytes signature_code(const struct signature *signature, uint64_t address)
{
    struct bytes code = {0};
    code.data = image_bytes(signature->reader.image, address, &code.size);
    return code.data ? code : (struct bytes){0};
}

enum convention_kind signature_convention(const struct signature *signature)
{
    return signature->language == LANGUAGE_GO ? CONVENTION_GO : CONVENTION_C;
}
