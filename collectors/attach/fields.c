#include "collectors/attach/fields.h"

#include "collectors/arch/operands.h"
#include "collectors/attach/filters.h"
#include "collectors/attach/rules.h"
#include "collectors/attach/splitting.h"
#include "collectors/rows/field_specs.h"

#include <string.h>

_Static_assert((int)SELECTION_MAX_FIELDS == (int)PD_MAX_FIELDS, "the kernel holds every field");
_Static_assert(SELECTION_MAX_TEXT_BYTES + 2 * PD_MAX_FIELDS <= PD_TEXT_BYTES, "and every string");

static bool is_quantity(const struct field_spec *spec)
{
    return spec->kind == VALUE_SIGNED || spec->kind == VALUE_UNSIGNED;
}

static bool configure_measure(struct probes *probes, struct live_row *row, struct error *error)
{
    struct probe_rule *rule = &row->rule;
    vec_each(spec, &rule->fields)
        if (!rule->measure && is_quantity(spec) && !(rule->by && strcmp(spec->name, rule->by) == 0))
            rule->measure = spec->name;
    if (!rule->measure)
        return true;
    int field = row_field(row, rule->measure);
    if (field < 0 || rule->fields.items[field].kind == VALUE_TEXT)
        return error_usage(error, "cannot measure '%s' of %s: name a numeric field with --fields",
                           rule->measure, row->name);
    row->kernel->distribution = maps_add_figures(probes->maps, 1);
    row->kernel->measured_field = (uint8_t)field;
    row->kernel->flags |= row->kernel->distribution ? PD_ROW_MEASURED : 0;
    return true;
}

bool fields_configure(struct probes *probes, struct live_row *row, struct error *error)
{
    size_t text_bytes = 0;
    vec_each(spec, &row->rule.fields)
        text_bytes += fields_text_room(spec);
    if (row->rule.fields.count > PD_MAX_FIELDS || text_bytes > PD_TEXT_BYTES)
        return error_usage(error,
                           "%s has too many fields: the limit is %d, with %d bytes of strings",
                           row->name, PD_MAX_FIELDS, SELECTION_MAX_TEXT_BYTES);
    row->kernel->text_bytes = (uint16_t)text_bytes;
    if (row->kind == ROW_FUNCTION && fields_need_result(&row->rule))
        row->kernel->flags |= PD_ROW_RESULT;
    if (row->rule.stacks)
        row->kernel->flags |= PD_ROW_STACKS;
    row->kernel->tail_budget = fields_tail_budget(row);
    if (!splitting_check(row, &row->rule, error))
        return false;
    splitting_start(probes->maps, row);
    return filters_load(probes, row, &row->rule, &row->kernel->filter, error) &&
           (row->kind != ROW_EVENT || configure_measure(probes, row, error));
}

/* Where a site keeps its arguments. */
struct source {
    struct instance site;
    const struct usdt_site *event; /* NULL at a function's entry */
    bool on_fiber;
    int32_t frame_offset;
};

static struct pd_operand argument_of(const struct source *source, int argument)
{
    if (!source->event)
        return operand_of_argument(argument, source->on_fiber, source->frame_offset);
    return (size_t)argument < source->event->operand_count
               ? operand_of_usdt(&source->event->operands[argument])
               : (struct pd_operand){0};
}

static struct pd_operand result_of(const struct source *source, int word)
{
    return source->event ? (struct pd_operand){0} : operand_of_result(word, source->on_fiber);
}

/* It is found from the site, since the file may be anywhere in each process. */
static struct pd_operand variable_of(const struct source *source, const struct field_spec *spec)
{
    uint64_t address = 0;
    bool is_pointer = spec->kind == VALUE_TEXT || spec->hop_count;
    return operand_of_usdt(&(struct usdt_operand){
        .decoded = image_variable(source->site.image, spec->variable, &address),
        .in_memory = true,
        .size = is_pointer ? sizeof address : (uint8_t)spec->size,
        .base = USDT_SITE_ADDRESS,
        .index = USDT_NO_REGISTER,
        .displacement = (int64_t)(address - source->site.address),
    });
}

static struct pd_operand value_of(const struct source *source, const struct field_spec *spec)
{
    if (spec->argument == FIELD_VARIABLE)
        return variable_of(source, spec);
    return spec->argument == FIELD_RESULT ? result_of(source, spec->result)
                                          : argument_of(source, spec->argument);
}

static struct pd_operand length_of(const struct source *source, const struct probe_rule *rule,
                                   const struct field_spec *spec)
{
    if (spec->argument == FIELD_RESULT)
        return result_of(source, spec->length_argument);
    struct pd_operand length = argument_of(source, spec->length_argument);
    /* The rest of the register of an `int` may hold anything. */
    vec_each(other, &rule->fields) {
        if (other->argument != spec->length_argument || other->hop_count || !is_quantity(other))
            continue;
        length.size = (uint8_t)MIN(length.size, other->size);
        length.flags |= other->kind == VALUE_SIGNED ? PD_OPERAND_SIGNED : 0;
    }
    return length;
}

static struct pd_field field_of(const struct probes *probes, const struct probe_rule *rule,
                                const struct field_spec *spec, const struct source *source)
{
    struct pd_field field = {
        .value = value_of(source, spec),
        .size = spec->size,
        .flags = (spec->kind == VALUE_SIGNED ? PD_FIELD_SIGNED : 0) |
                 (spec->argument == FIELD_RESULT ? PD_FIELD_AT_EXIT : 0),
    };
    for (size_t i = 0; i < spec->hop_count; i++) {
        bool is_pointer = spec->kind == VALUE_TEXT || i + 1 < spec->hop_count;
        field.steps[field.step_count++] = (struct pd_step){
            spec->hops[i], PD_STEP_LOAD, .size = is_pointer ? MACHINE_WORD : (uint8_t)spec->size};
    }
    if (spec->kind != VALUE_TEXT)
        return field;
    field.flags |= PD_FIELD_TEXT;
    if (rules_compare_field(probes->rules, spec->name))
        field.flags |= PD_FIELD_HASHED;
    if (spec->length_argument >= 0) {
        field.flags |= PD_FIELD_HAS_LENGTH;
        field.length = length_of(source, rule, spec);
        field.value.flags &= field.length.flags | ~PD_OPERAND_KNOWN;
    }
    return field;
}

static void note_unknown(struct probes *probes, struct live_row *row, const struct field_spec *spec)
{
    char *note = spec->argument == FIELD_VARIABLE
                     ? xprintf("field '%s' is null: %s has no global variable called %s",
                               spec->name, row->module, spec->variable)
                     : xprintf("field '%s' is null where its argument is missing, or is kept in a "
                               "way that cannot be decoded",
                               spec->name);
    row_add_note(probes->live_rows, row, note);
    free(note);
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

static uint32_t make_layout(struct probes *probes, struct live_row *row,
                            const struct source *source)
{
    if (!row->rule.fields.count)
        return 0;
    struct pd_layout layout = {0};
    size_t text_offset = 0;
    vec_each(spec, &row->rule.fields) {
        struct pd_field *field = &layout.fields[layout.count++];
        *field = field_of(probes, &row->rule, spec, source);
        field->text_offset = (uint16_t)text_offset;
        text_offset += fields_text_room(spec);
        if (!(field->value.flags & PD_OPERAND_KNOWN))
            note_unknown(probes, row, spec);
    }
    uint32_t index = store_layout(&probes->maps->layouts, &layout);
    if (!index)
        row_add_note(probes->live_rows, row, "its fields are null: too many probes have fields");
    return index;
}

uint32_t fields_function_layout(struct probes *probes, struct live_row *row, struct instance site,
                                int32_t frame_offset)
{
    return make_layout(probes, row, &(struct source){site, NULL, row->on_fiber, frame_offset});
}

uint32_t fields_event_layout(struct probes *probes, struct live_row *row, struct image *image,
                             const struct usdt_site *site)
{
    return make_layout(probes, row, &(struct source){{image, site->address}, .event = site});
}
