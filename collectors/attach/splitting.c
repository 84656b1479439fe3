#include "collectors/attach/splitting.h"

#include <string.h>

bool splitting_check(const struct live_row *row, const struct probe_rule *rule, struct error *error)
{
    if (!rule->by)
        return true;
    vec_each(spec, &rule->fields) {
        if (strcmp(spec->name, rule->by) != 0)
            continue;
        bool is_integer = spec->kind == VALUE_SIGNED || spec->kind == VALUE_UNSIGNED;
        if (rule->by_form == SPLIT_BY_SQL && spec->kind != VALUE_TEXT)
            return error_usage(error, "cannot split %s by sql(%s): that field is no string",
                               row->name, rule->by);
        return rule->by_form != SPLIT_BY_PATH || is_integer ||
               error_usage(error, "cannot split %s by path(%s): a descriptor is an integer",
                           row->name, rule->by);
    }
    return error_usage(error, "cannot split %s by '%s': name that field with --fields", row->name,
                       rule->by);
}

void splitting_start(struct maps *maps, struct live_row *row)
{
    struct pd_row *kernel = row->kernel;
    uint32_t flags =
        kernel->flags & ~(uint32_t)(PD_ROW_SPLIT | PD_ROW_SPLIT_AT_EXIT | PD_ROW_BY_DESCRIPTOR);
    SHARED_STORE(kernel->flags, flags);
    int field = row_field(row, row->rule.by);
    kernel->other_figures = field < 0 ? 0 : maps_add_figures(maps, 1);
    if (field < 0)
        return;
    kernel->by_field = (uint8_t)field;
    kernel->unsent_weight = 0;
    /* The collectors make the shapes and the paths, so the kernel is left no room for values. */
    kernel->split_count = row->rule.by_form == SPLIT_BY_VALUE ? 0 : PD_MAX_SPLITS;
    bool at_exit =
        row->kind == ROW_FUNCTION && row->rule.fields.items[field].argument == FIELD_RESULT;
    SHARED_STORE(kernel->flags,
                 flags | (at_exit ? PD_ROW_SPLIT_AT_EXIT : PD_ROW_SPLIT) |
                     (row->rule.by_form == SPLIT_BY_PATH ? PD_ROW_BY_DESCRIPTOR : 0));
}
