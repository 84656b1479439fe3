#include "collectors/managed/method_fields.h"

#include "collectors/attach/filters.h"
#include "collectors/rows/field_specs.h"

enum {

    MOST_ENUMERATORS = 4096,
    MOST_PARAMETERS = 256,
};

static const struct {
    enum value_kind kind;
    uint16_t size;
} forms[ELEMENT_PINNED + 1] = {
    [ELEMENT_BOOL] = {VALUE_BOOLEAN, 1},
    [ELEMENT_CHAR] = {VALUE_UNSIGNED, 2},
    [ELEMENT_I1] = {VALUE_SIGNED, 1},
    [ELEMENT_U1] = {VALUE_UNSIGNED, 1},
    [ELEMENT_I2] = {VALUE_SIGNED, 2},
    [ELEMENT_U2] = {VALUE_UNSIGNED, 2},
    [ELEMENT_I4] = {VALUE_SIGNED, 4},
    [ELEMENT_U4] = {VALUE_UNSIGNED, 4},
    [ELEMENT_I8] = {VALUE_SIGNED, 8},
    [ELEMENT_U8] = {VALUE_UNSIGNED, 8},
    [ELEMENT_R4] = {VALUE_REAL, 4},
    [ELEMENT_R8] = {VALUE_REAL, 8},
    [ELEMENT_NATIVE_INT] = {VALUE_SIGNED, 8},
    [ELEMENT_NATIVE_UINT] = {VALUE_UNSIGNED, 8},
    [ELEMENT_STRING] = {VALUE_TEXT, SELECTION_TEXT_BYTES},
};

struct binder {
    const struct loaded_assemblies *loaded;
    const struct method_code *code;
    struct arena *arena;
};

struct binding {
    struct field_spec spec;
    struct method_value value;
    struct signature_type type;
};

struct bindings VEC_OF(struct binding);

struct signature_type method_result_type(const struct method_code *code)
{
    struct signature_type type = code->signature.result;
    struct bytes inner = type.inner;
    if (code->method.kind == METHOD_ASYNC &&
        !(code->machine.has_result && signature_take_type(&inner, &type)))
        return (struct signature_type){.element = ELEMENT_VOID};
    return type;
}

static uint64_t widened(uint64_t number, enum element element)
{
    unsigned unused = 64 - 8 * forms[element].size;
    return forms[element].kind == VALUE_SIGNED ? (uint64_t)((int64_t)(number << unused) >> unused)
                                               : number;
}

/* An enum has one instance field, which gives its size, and a constant for each enumerator. */
static void bind_enum(const struct binder *binder, const struct metadata *metadata, uint32_t type,
                      struct binding *binding)
{
    struct tokens fields = metadata_list(metadata, type, TYPE_FIELDS);
    fields.end = MIN(fields.end, fields.first + MOST_ENUMERATORS);
    struct signature_type under;
    tokens_each(field, fields)
        if (!member_is_static_field(metadata, field) &&
            signature_of_field(member_signature(metadata, field), &under) &&
            under.element >= ELEMENT_I1 && under.element <= ELEMENT_U8)
            binding->value.element = under.element;
    enum element element = binding->value.element;
    VEC(struct enumerator) all = {0};
    tokens_each(field, fields) {
        struct tokens constant = metadata_find(metadata, CONSTANT_OWNER, field);
        if (constant.first >= constant.end || !forms[element].size)
            continue;
        uint64_t number = bytes_number(metadata_blob(metadata, constant.first, CONSTANT_VALUE), 0,
                                       forms[element].size);
        vec_push(&all,
                 (struct enumerator){arena_strdup(binder->arena, member_name(metadata, field)),
                                     widened(number, element)});
    }
    binding->spec.enumerators =
        (struct enumerators){arena_copy_vec(binder->arena, &all), all.count};
    vec_finish(&all);
}

static const char *text_of(const struct binder *binder, const struct signature_type *type)
{
    const struct method *method = &binder->code->method;
    char *text = type_text(&method->assembly->metadata, method->token, type);
    const char *kept = arena_strdup(binder->arena, text);
    free(text);
    return kept;
}

/* Returns why it cannot be read, or NULL. */
static const char *bind_type(const struct binder *binder, struct binding *binding)
{
    const struct assembly *home = binder->code->method.assembly;
    uint32_t type = binding->type.number;
    binding->value.element = binding->type.element;
    if (binding->type.element == ELEMENT_STRUCT) {
        if (!loaded_resolve_type(binder->loaded, &home, &type))
            return "the assembly that defines its type is not loaded yet";
        if (type_is(&home->metadata, metadata_number(&home->metadata, type, TYPE_BASE), "System",
                    "Enum"))
            bind_enum(binder, &home->metadata, type, binding);
    }
    binding->spec.kind = forms[binding->value.element].kind;
    binding->spec.size = forms[binding->value.element].size;
    return binding->spec.size
               ? NULL
               : arena_printf(binder->arena,
                              "its type is %s, and only primitives, enums and strings are read",
                              text_of(binder, &binding->type));
}

static const char *bind_place(const struct binder *binder, struct binding *binding)
{
    const struct method_code *code = binder->code;
    if (code->method.kind == METHOD_ITERATOR)
        return "the values of an iterator are not read";
    if (code->method.kind != METHOD_ASYNC || binding->value.place != PLACE_ARGUMENT)
        return NULL;
    uint32_t field = state_machine_field(&code->method, &code->body, binding->spec.name);
    struct signature_type kept;
    binding->value.place = PLACE_FIELD;
    binding->value.index = field;
    bool is_kept =
        signature_of_field(member_signature(&code->method.assembly->metadata, field), &kept) &&
        kept.element == binding->type.element;
    return is_kept ? NULL : "the method never uses it, so the compiler does not keep it";
}

static void set_missing(struct binding *binding, const char *reason)
{
    binding->spec.missing = reason;
    binding->value.place = PLACE_NONE;
    if (!binding->spec.size) {
        binding->spec.kind = VALUE_UNSIGNED;
        binding->spec.size = sizeof(uint64_t);
    }
}

static struct binding bound(const struct binder *binder, struct binding binding)
{
    const char *reason = bind_type(binder, &binding);
    reason = reason ? reason : bind_place(binder, &binding);
    binding.spec.argument =
        binding.value.place == PLACE_RESULT ? FIELD_RESULT : binding.spec.argument;
    if (reason)
        set_missing(&binding, reason);
    return binding;
}

/* Its parameters and then its result, not yet bound. */
static struct bindings candidates_of(const struct binder *binder)
{
    const struct method_code *code = binder->code;
    struct bindings all = {0};
    struct bytes rest = code->signature.parameters;
    uint32_t first = code->signature.flags & SIGNATURE_HAS_THIS ? 1 : 0;
    for (uint32_t i = 0; i < MIN(code->signature.parameter_count, MOST_PARAMETERS); i++) {
        const char *name = method_parameter_name(code->method.assembly, code->method.token, i);
        struct binding binding = {field_spec_of_path(arena_strdup(binder->arena, name)),
                                  .value = {PLACE_ARGUMENT, .index = first + i}};
        if (signature_take_type(&rest, &binding.type) && *name)
            vec_push(&all, binding);
    }
    if (method_result_type(code).element != ELEMENT_VOID)
        vec_push(&all, (struct binding){field_spec_of_path("return"),
                                        {.place = PLACE_RESULT},
                                        method_result_type(code)});
    return all;
}

static struct binding bind_path(const struct binder *binder, const struct bindings *candidates,
                                const char *path)
{
    const char *names = NULL;
    vec_each(candidate, candidates) {
        if (strcmp(candidate->spec.name, path) == 0)
            return bound(binder, *candidate);
        names = names ? arena_printf(binder->arena, "%s, %s", names, candidate->spec.name)
                      : candidate->spec.name;
    }
    struct binding binding = {.spec = field_spec_of_path(path)};
    set_missing(&binding, strpbrk(path, ".[>")
                              ? "the members of a .NET object are not read"
                              : arena_printf(binder->arena, "there is no such parameter; it has %s",
                                             names ? names : "none"));
    return binding;
}

static void add_once(struct bindings *chosen, struct binding binding)
{
    vec_each(present, chosen)
        if (strcmp(present->spec.name, binding.spec.name) == 0)
            return;
    vec_push(chosen, binding);
}

/* A star takes what can be read, as far as the named fields leave room. */
static void choose(const struct binder *binder, const struct probe_rule *rule,
                   struct bindings *chosen)
{
    struct bindings candidates = candidates_of(binder);
    vec_each(spec, &rule->fields) {
        if (strcmp(spec->path, "*") != 0) {
            add_once(chosen, bind_path(binder, &candidates, spec->path));
            continue;
        }
        size_t later = (size_t)(rule->fields.items + rule->fields.count - spec) - 1;
        vec_each(candidate, &candidates) {
            struct binding binding = bound(binder, *candidate);
            if (candidate->value.place != PLACE_RESULT && !binding.spec.missing &&
                chosen->count + later < RECORDING_FIELDS)
                add_once(chosen, binding);
        }
    }
    vec_finish(&candidates);
}

bool method_fields_bind(const struct loaded_assemblies *loaded, const struct method_code *code,
                        struct probe_rule *rule, struct method_values *values, struct arena *arena,
                        struct error *error)
{
    *values = (struct method_values){0};
    if (rule->by)
        fields_add_path(rule, rule->by, arena);
    filters_add_paths(rule, rule->where, arena);
    vec_each(spec, &rule->fields)
        if (!spec->path)
            return error_usage(
                error, "a method's parameters have their types: write %s without one", spec->name);
    if (rule->by && rule->by_form)
        return error_usage(error, "a method is split only by the plain value of %s", rule->by);
    if (!rule->fields.count)
        return true;
    struct bindings chosen = {0};
    choose(&(struct binder){loaded, code, arena}, rule, &chosen);
    bool fits = chosen.count <= RECORDING_FIELDS;
    struct field_spec *specs = arena_new(arena, struct field_spec, chosen.count);
    for (; fits && values->count < chosen.count; values->count++) {
        specs[values->count] = chosen.items[values->count].spec;
        values->items[values->count] = chosen.items[values->count].value;
    }
    rule->fields.items = specs;
    rule->fields.count = values->count;
    vec_finish(&chosen);
    return fits || error_usage(error, "a probe has at most %d fields", RECORDING_FIELDS);
}

struct parameters method_parameters(const struct loaded_assemblies *loaded,
                                    const struct method_code *code, struct arena *arena)
{
    const struct binder binder = {loaded, code, arena};
    struct bindings candidates = candidates_of(&binder);
    struct parameter *items = arena_new(arena, struct parameter, candidates.count);
    struct parameters parameters = {items, 0};
    vec_each(candidate, &candidates) {
        struct field_spec spec = bound(&binder, *candidate).spec;
        items[parameters.count++] = (struct parameter){
            spec.name, spec.path, text_of(&binder, &candidate->type),
            spec.missing ? VALUE_UNREADABLE : spec.kind, .missing = spec.missing};
    }
    vec_finish(&candidates);
    return parameters;
}
