#include "collectors/rows/field_specs.h"

enum {
    TAIL_BUDGET = 256,
    TAIL_BUDGET_WITH_STACKS = 32,
};

uint8_t fields_argument_count(const struct probe_rule *rule)
{
    int count = 0;
    vec_each(spec, &rule->fields)
        if (spec->argument != FIELD_RESULT)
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

bool fields_need_later_results(const struct probe_rule *rule)
{
    vec_each(spec, &rule->fields)
        if (spec->argument == FIELD_RESULT && (spec->result || spec->length_argument >= 0))
            return true;
    return false;
}

size_t fields_text_room(const struct field_spec *spec)
{
    return spec->kind == VALUE_TEXT ? spec->size + 2U : 0;
}

int32_t fields_tail_budget(const struct live_row *row)
{
    return row->rule.stacks ? TAIL_BUDGET_WITH_STACKS : TAIL_BUDGET;
}
