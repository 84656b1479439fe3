#include "collectors/attach/binding.h"

#include "collectors/arguments/path.h"
#include "collectors/attach/source_fields.h"
#include "collectors/rows/field_specs.h"
#include "collectors/symbols/names.h"

#include <string.h>

enum {
    ALL_ARGUMENTS = UINT8_MAX, /* as `intact_arguments`: the stack and other memory too */
    MOST_NESTED_STRUCTS = 3,   /* that `*` looks into */
};

struct field_specs VEC_OF(struct field_spec);

struct binding {
    struct binder *binder;
    struct arena *arena;
    struct code_point point;
    struct source_fields source;
    struct field_specs specs;
};

static bool has_field(const struct field_spec *specs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (filter_same_field(specs[i].name, name))
            return true;
    return false;
}

void fields_require(struct probe_rule *rule, const char *name, struct arena *arena)
{
    struct path path;
    size_t count = rule->fields.count;
    if (!name || !path_parse(&path, name, NULL))
        return;
    fields_add_path(rule, name, arena);
    /* The binder knows a field by the address of its name. */
    if (rule->fields.count > count)
        ((struct field_spec *)rule->fields.items)[count].name = name;
}

static uint8_t arguments_used(const struct signature *signature, const struct reading *reading)
{
    if (reading->missing || (reading->is_result && !reading->is_by_entry))
        return 0;
    int count = 1; /* which also keeps the entry ahead of any store through a pointer */
    const struct piece *both[] = {&reading->value, &reading->length};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (both[i]->kind == PIECE_UNKNOWN || both[i]->base == PIECE_NO_BASE)
            continue;
        int index = convention_argument_index(signature_convention(signature), both[i]->base);
        count = index < 0 ? ALL_ARGUMENTS : MAX(count, index + 1);
    }
    return (uint8_t)count;
}

static void take_type(struct field_spec *spec, const struct reading *reading)
{
    spec->kind = reading->kind;
    spec->enumerators = reading->enumerators;
    spec->size = (uint16_t)reading->size;
    if (reading->kind == VALUE_TEXT && (!reading->size || reading->size > SELECTION_TEXT_BYTES))
        spec->size = SELECTION_TEXT_BYTES;
}

static void keep_failure(struct binding *binding, const struct field_spec *spec,
                         const struct error *error)
{
    struct table *failures = &binding->binder->failures;
    if (table_get(failures, (uintptr_t)spec->name))
        return;
    const struct symbol *symbol = image_symbol_at(binding->point.image, binding->point.address);
    const char *known = symbol ? symbol->names[0] : "the function";
    if (binding->point.copy)
        known = entry_name(*(const Dwarf_Die *)binding->point.copy);
    char *function = name_for_display(known);
    struct error *kept = table_get_or_add(failures, (uintptr_t)spec->name, sizeof *kept);
    *kept = *error;
    error_prefix(kept, "cannot capture '%s' %s %.200s", spec->name,
                 binding->point.line ? "at that line of" : "of", function);
    free(function);
}

static void bind_field(struct binding *binding, struct field_spec *spec)
{
    struct reading reading;
    struct error error = {0};
    if (!source_fields_cover(&binding->source, spec))
        return;
    if (!source_fields_read(&binding->source, spec, binding->arena, &reading, &error)) {
        /* A symbol that is missing has never been more than a note. */
        if (spec->argument == FIELD_VARIABLE)
            return;
        keep_failure(binding, spec, &error);
        spec->missing = arena_strdup(binding->arena, error.message);
        if (!spec->kind)
            take_type(spec, &(struct reading){.kind = VALUE_SIGNED, .size = MACHINE_WORD});
        return;
    }
    table_put(&binding->binder->bound, (uintptr_t)spec->name, binding);
    if (spec->argument == FIELD_VARIABLE)
        spec->path = arena_strdup(binding->arena, spec->variable);
    if (spec->path)
        spec->argument = reading.is_result ? FIELD_RESULT : FIELD_PATH;
    if (spec->path && !*spec->variable)
        take_type(spec, &reading);
    spec->missing = binding->source.signature->is_inside ? NULL : reading.missing;
    spec->intact_arguments = arguments_used(binding->source.signature, &reading);
    spec->needs_ret = reading.is_result && !reading.missing &&
                      (reading.kind == VALUE_TEXT || reading.step_count ||
                       !piece_is_register(&reading.value) || reading.value.base != MACHINE_RESULT);
}

struct wanted_values VEC_OF(struct parameter);

/* Each struct in the list gives way to its members, if there is room for them all. */
static void open_structs(struct binding *binding, struct wanted_values *values, size_t room)
{
    struct wanted_values opened = {0};
    size_t count = values->count;
    vec_each(value, values) {
        struct parameters members = {0};
        if (!value->kind && value->has_members)
            lookup_list(binding->source.signature, value->path, binding->arena, &members, NULL);
        if (!members.count || count - 1 + members.count > room) {
            vec_push(&opened, *value);
            continue;
        }
        count += members.count - 1;
        vec_each(member, &members)
            vec_push(&opened, *member);
    }
    vec_finish(values);
    *values = opened;
}

static void leave_out(struct binding *binding, struct probe_rule *rule, const char *path)
{
    rule->left_out = arena_printf(binding->arena, "%s%s%s", rule->left_out ? rule->left_out : "",
                                  rule->left_out ? ", " : "", path);
}

static void add_every_parameter(struct binding *binding, struct probe_rule *rule, const char *star)
{
    struct signature *signature = binding->source.signature;
    struct parameters all = {0};
    lookup_list(signature, "", binding->arena, &all, NULL);
    struct wanted_values values = {0};
    for (size_t i = 0; i + signature->results.count < all.count; i++)
        if (!has_field(rule->fields.items, rule->fields.count, all.items[i].path))
            vec_push(&values, all.items[i]);
    size_t room = SELECTION_MAX_FIELDS + 1 - MIN(rule->fields.count, SELECTION_MAX_FIELDS + 1);
    for (int i = 0; i < MOST_NESTED_STRUCTS; i++)
        open_structs(binding, &values, room);
    vec_each(value, &values) {
        if (has_field(rule->fields.items, rule->fields.count, value->path))
            continue;
        if (!value->kind || !room) {
            leave_out(binding, rule, value->path);
            continue;
        }
        vec_push(&binding->specs, field_spec_of_path(value->path));
        room--;
    }
    vec_finish(&values);
    table_put(&binding->binder->bound, (uintptr_t)star, binding);
}

static void expand(struct binding *binding, struct probe_rule *rule)
{
    vec_each(spec, &rule->fields) {
        struct reading reading;
        struct error error = {0};
        if (!spec->path || strcmp(spec->path, "*") != 0) {
            vec_push(&binding->specs, *spec);
        } else if (binding->source.signature) {
            add_every_parameter(binding, rule, spec->name);
        } else if (!source_fields_read(&binding->source, spec, binding->arena, &reading, &error)) {
            keep_failure(binding, spec, &error);
            leave_out(binding, rule, "all, for want of debug information");
        }
    }
}

/* Strings that were given no size share what room the others leave. */
static void fit_strings(struct field_specs *specs)
{
    size_t fixed = 0, flexible = 0;
    vec_each(spec, specs) {
        bool is_flexible = spec->path && !*spec->variable;
        fixed += spec->kind == VALUE_TEXT && !is_flexible ? spec->size : 0;
        flexible += spec->kind == VALUE_TEXT && is_flexible;
    }
    vec_each(spec, specs)
        if (spec->kind == VALUE_TEXT && spec->path && !*spec->variable && flexible &&
            fixed + flexible <= SELECTION_MAX_TEXT_BYTES)
            spec->size = (uint16_t)MIN(spec->size, (SELECTION_MAX_TEXT_BYTES - fixed) / flexible);
}

void binder_bind(struct binder *binder, struct probes *probes, struct code_point point,
                 struct probe_rule *rule)
{
    struct binding binding = {binder, probes->target->arena, .point = point};
    fields_require(rule, rule->by, binding.arena);
    if (!rule->fields.count)
        return;
    source_fields_init(&binding.source, point, rule);
    expand(&binding, rule);
    vec_each(spec, &binding.specs)
        bind_field(&binding, spec);
    fit_strings(&binding.specs);
    rule->fields.items = arena_copy_vec(binding.arena, &binding.specs);
    rule->fields.count = binding.specs.count;
    vec_finish(&binding.specs);
    source_fields_finish(&binding.source);
}

bool binder_finish(struct binder *binder, struct error *error)
{
    const struct error *first = NULL;
    table_each(entry, &binder->failures) {
        const struct error *failure = entry->value;
        if (!table_get(&binder->bound, entry->key) &&
            (!first || strcmp(failure->message, first->message) < 0))
            first = failure;
    }
    bool ok = !first || error_usage(error, "%s", first->message);
    table_finish(&binder->bound);
    table_finish_freeing(&binder->failures);
    return ok;
}

void fields_bind(struct probes *probes, struct code_point point, struct probe_rule *rule)
{
    struct binder binder = {0};
    binder_bind(&binder, probes, point, rule);
    binder_finish(&binder, NULL);
}
