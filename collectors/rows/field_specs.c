#include "collectors/rows/field_specs.h"

#include "snapshot/value.h"

#include <string.h>

enum {
    TAIL_BUDGET = 256,
    TAIL_BUDGET_WITH_STACKS = 32,
};

struct field_spec field_spec_of_path(const char *path)
{
    return (struct field_spec){
        .name = path, .path = path, .argument = FIELD_PATH, .length_argument = -1};
}

void fields_add_path(struct probe_rule *rule, const char *path, struct arena *arena)
{
    vec_each(spec, &rule->fields)
        if (strcmp(spec->name, path) == 0)
            return;
    struct field_spec *specs = arena_new(arena, struct field_spec, rule->fields.count + 1);
    for (size_t i = 0; i < rule->fields.count; i++)
        specs[i] = rule->fields.items[i];
    specs[rule->fields.count++] = field_spec_of_path(arena_strdup(arena, path));
    rule->fields.items = specs;
}

bool field_enumerator(const struct field_spec *spec, const char *name, uint64_t *number)
{
    vec_each(enumerator, &spec->enumerators) {
        if (strcmp(enumerator->name, name) == 0) {
            *number = enumerator->number;
            return true;
        }
    }
    return false;
}

struct value field_value(const struct field_spec *spec, uint64_t number)
{
    vec_each(enumerator, &spec->enumerators)
        if (enumerator->number == number)
            return (struct value){.kind = VALUE_TEXT, .text = enumerator->name};
    if (spec->kind == VALUE_REAL && spec->size == sizeof(float))
        return value_of_float_bits((uint32_t)number);
    return (struct value){.kind = spec->kind, .number = number};
}

uint8_t fields_argument_count(const struct probe_rule *rule)
{
    int count = 0;
    vec_each(spec, &rule->fields)
        if (spec->argument != FIELD_RESULT)
            count = MAX(MAX(count, spec->intact_arguments),
                        MAX(spec->argument, spec->length_argument) + 1);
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
        if (spec->argument == FIELD_RESULT &&
            (spec->needs_ret || spec->result || spec->length_argument >= 0))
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
