#include "collectors/attach/fields.h"

#include "collectors/attach/rules.h"
#include "collectors/attach/x86.h"
#include "collectors/engine.h"

#include <string.h>

_Static_assert((int)SELECTION_MAX_FIELDS == (int)PD_MAX_FIELDS, "the kernel holds every field");
_Static_assert(SELECTION_MAX_TEXT_BYTES + 2 * PD_MAX_FIELDS <= PD_TEXT_BYTES, "and every string");

/* The kernel reads one byte more than it keeps, to know whether it cut, and a NUL. */
static size_t text_room(const struct field_spec *spec)
{
    return spec->kind == VALUE_TEXT ? spec->size + 2U : 0;
}

uint8_t fields_argument_count(const struct probe_rule *rule)
{
    int count = 0;
    vec_each(spec, &rule->fields)
        count = MAX(count, MAX(spec->argument, spec->length_argument) + 1);
    return (uint8_t)MIN(count, UINT8_MAX);
}

bool fields_need_result(const struct probe_rule *rule)
{
    vec_each(spec, &rule->fields)
        if (spec->argument == FIELD_RESULT)
            return true;
    return false;
}

static bool configure_split(struct engine *engine, struct probed *probed, struct error *error)
{
    const char *name = probed->rule.by;
    int field = probed_field(probed, name);
    if (field < 0)
        return error_usage(error, "cannot split %s by '%s': name that field with --fields",
                           probed->name, name);
    bool at_exit = probed->kind == PROBED_FUNCTION &&
                   probed->rule.fields.items[field].argument == FIELD_RESULT;
    probed->kernel->other_figures = program_add_figures(engine->program, 1);
    probed->kernel->by_field = (uint8_t)field;
    probed->kernel->flags |= at_exit ? PD_ROW_SPLIT_AT_EXIT : PD_ROW_SPLIT;
    return true;
}

static bool is_quantity(const struct field_spec *spec)
{
    return spec->kind == VALUE_SIGNED || spec->kind == VALUE_UNSIGNED;
}

static bool configure_measure(struct engine *engine, struct probed *probed, struct error *error)
{
    struct probe_rule *rule = &probed->rule;
    vec_each(spec, &rule->fields)
        if (!rule->measure && is_quantity(spec) && !(rule->by && strcmp(spec->name, rule->by) == 0))
            rule->measure = spec->name;
    if (!rule->measure)
        return true;
    int field = probed_field(probed, rule->measure);
    if (field < 0 || rule->fields.items[field].kind == VALUE_TEXT)
        return error_usage(error, "cannot measure '%s' of %s: name a numeric field with --fields",
                           rule->measure, probed->name);
    probed->kernel->distribution = program_add_figures(engine->program, 1);
    probed->kernel->measured_field = (uint8_t)field;
    probed->kernel->flags |= probed->kernel->distribution ? PD_ROW_MEASURED : 0;
    return true;
}

bool fields_configure(struct engine *engine, struct probed *probed, struct error *error)
{
    size_t text_bytes = 0;
    vec_each(spec, &probed->rule.fields)
        text_bytes += text_room(spec);
    if (probed->rule.fields.count > PD_MAX_FIELDS || text_bytes > PD_TEXT_BYTES)
        return error_usage(error,
                           "%s has too many fields: the limit is %d, with %d bytes of strings",
                           probed->name, PD_MAX_FIELDS, SELECTION_MAX_TEXT_BYTES);
    probed->kernel->text_bytes = (uint16_t)text_bytes;
    if (probed->kind == PROBED_FUNCTION && fields_need_result(&probed->rule))
        probed->kernel->flags |= PD_ROW_RESULT;
    if (probed->rule.stacks)
        probed->kernel->flags |= PD_ROW_STACKS;
    return (!probed->rule.by || configure_split(engine, probed, error)) &&
           (probed->kind != PROBED_EVENT || configure_measure(engine, probed, error));
}

/* Where a site keeps its arguments. */
struct source {
    const struct usdt_site *event; /* NULL at a function's entry */
    bool goroutine;
    int32_t frame_offset;
};

static struct pd_operand operand_of(const struct source *source, int argument)
{
    if (source->event)
        return argument >= 0 && (size_t)argument < source->event->operand_count
                   ? x86_usdt_operand(&source->event->operands[argument])
                   : (struct pd_operand){0};
    if (argument == FIELD_RESULT)
        return x86_result();
    return x86_argument(argument, source->goroutine, source->frame_offset);
}

static struct pd_field field_of(const struct engine *engine, const struct field_spec *spec,
                                const struct source *source)
{
    struct pd_field field = {
        .value = operand_of(source, spec->argument),
        .hops = {spec->hops[0], spec->hops[1]},
        .size = spec->size,
        .hop_count = spec->hop_count,
        .flags = (spec->kind == VALUE_SIGNED ? PD_FIELD_SIGNED : 0) |
                 (spec->argument == FIELD_RESULT ? PD_FIELD_AT_EXIT : 0),
    };
    if (spec->kind != VALUE_TEXT)
        return field;
    field.flags |= PD_FIELD_TEXT;
    if (rules_compare_field(engine->rules, spec->name))
        field.flags |= PD_FIELD_HASHED;
    if (spec->length_argument >= 0) {
        field.flags |= PD_FIELD_HAS_LENGTH;
        field.length = operand_of(source, spec->length_argument);
    }
    return field;
}

/* Most sites of a glob or an event have the same layout, and share it. */
static uint32_t store_layout(struct mapped_array *layouts, const struct pd_layout *layout)
{
    for (uint32_t index = layouts->last; index; index--)
        if (memcmp(mapped_at(layouts, index), layout, sizeof *layout) == 0)
            return index;
    uint32_t index = mapped_add(layouts);
    if (index)
        memcpy(mapped_at(layouts, index), layout, sizeof *layout);
    return index;
}

static uint32_t make_layout(struct engine *engine, struct probed *probed,
                            const struct source *source)
{
    if (!probed->rule.fields.count)
        return 0;
    struct pd_layout layout = {0};
    size_t text_offset = 0;
    vec_each(spec, &probed->rule.fields) {
        struct pd_field *field = &layout.fields[layout.count++];
        *field = field_of(engine, spec, source);
        field->text_offset = (uint16_t)text_offset;
        text_offset += text_room(spec);
        if (field->value.flags & PD_OPERAND_KNOWN)
            continue;
        char *note = xprintf("field '%s' is null where its argument is missing, or is kept in a "
                             "way that cannot be decoded",
                             spec->name);
        probed_note(engine, probed, note);
        free(note);
    }
    uint32_t index = store_layout(&engine->program->layouts, &layout);
    if (!index)
        probed_note(engine, probed, "its fields are null: too many probes have fields");
    return index;
}

uint32_t fields_function_layout(struct engine *engine, struct probed *probed, int32_t frame_offset)
{
    return make_layout(engine, probed, &(struct source){NULL, probed->goroutine, frame_offset});
}

uint32_t fields_event_layout(struct engine *engine, struct probed *probed,
                             const struct usdt_site *site)
{
    return make_layout(engine, probed, &(struct source){.event = site});
}

size_t fields_decode(const struct probed *probed, const struct pd_values *values, const char *text,
                     size_t text_bytes, bool open, struct field *fields)
{
    size_t count = 0;
    size_t offset = 0;
    for (size_t i = 0; i < probed->rule.fields.count; i++) {
        const struct field_spec *spec = &probed->rule.fields.items[i];
        struct value value = {.kind = values->read >> i & 1 ? spec->kind : VALUE_UNREADABLE};
        size_t room = text_room(spec);
        if (value.kind == VALUE_TEXT) {
            bool whole = offset + room <= text_bytes && memchr(text + offset, '\0', room);
            value.kind = whole ? VALUE_TEXT : VALUE_UNREADABLE;
            value.text = whole ? text + offset : NULL;
            value.cut = whole && values->cut >> i & 1;
        } else if (value.kind != VALUE_UNREADABLE) {
            value.number = values->numbers[i];
        }
        offset += room;
        if (!open || probed->kind == PROBED_SPAN || spec->argument != FIELD_RESULT)
            fields[count++] = (struct field){spec->name, value};
    }
    return count;
}

struct fields fields_keep(struct arena *arena, const struct probed *probed,
                          const struct pd_values *values, const char *text, size_t text_bytes,
                          bool open)
{
    struct field fields[PD_MAX_FIELDS];
    size_t count = fields_decode(probed, values, text, text_bytes, open, fields);
    for (size_t i = 0; i < count; i++)
        fields[i].value.text = arena_strdup(arena, fields[i].value.text);
    return (struct fields){arena_copy(arena, fields, count, sizeof *fields), count};
}
