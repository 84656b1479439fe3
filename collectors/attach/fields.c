#include "collectors/attach/fields.h"

#include "collectors/attach/filters.h"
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
    if (field < 0 || rule->fields.items[field].kind == VALUE_TEXT ||
        rule->fields.items[field].kind == VALUE_REAL)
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
    vec_each(spec, &row->rule.fields) {
        if (spec->path && !spec->kind)
            return error_usage(error,
                               "%s has no field '%s': an event's arguments have no names, so give "
                               "NAME:TYPE entries with --fields",
                               row->name, spec->name);
        text_bytes += fields_text_room(spec);
    }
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
