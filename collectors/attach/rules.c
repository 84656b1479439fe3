#include "collectors/attach/rules.h"

#include <string.h>

struct rules *rules_create(struct arena *arena)
{
    struct rules *rules = xcalloc(1, sizeof *rules);
    rules->arena = arena;
    return rules;
}

/* Takes back the rules past the first `count`. */
static void rules_truncate(struct rules *rules, size_t count)
{
    while (rules->all.count > count) {
        struct rule *rule = rules->all.items[--rules->all.count];
        probe_finish(&rule->probe);
        table_finish(&rule->images_done);
        free(rule);
    }
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    rules_truncate(rules, 0);
    vec_each(span, &rules->spans) {
        vec_finish(&(*span)->waiting);
        free(*span);
    }
    vec_finish(&rules->spans);
    vec_finish(&rules->all);
    table_finish(&rules->compared);
    table_finish(&rules->spaces_done);
    free(rules);
}

static bool add_rule(struct rules *rules, struct rule rule, struct error *error)
{
    if (!probe_parse(&rule.probe, rule.settings.probe, error))
        return false;
    struct rule *kept = xcalloc(1, sizeof *kept);
    *kept = rule;
    vec_push(&rules->all, kept);
    return true;
}

static bool add_span(struct rules *rules, const struct span_rule *settings, struct error *error)
{
    vec_each(present, &rules->spans)
        if ((*present)->row && strcmp((*present)->settings.name, settings->name) == 0)
            return true;
    struct span *span = xcalloc(1, sizeof *span);
    span->settings = *settings;
    vec_push(&rules->spans, span);
    vec_each(point, &settings->points) {
        span->last_index = MAX(span->last_index, point->index);
        struct rule rule = {
            .settings = {.probe = point->probe, .optional = point->optional},
            .span = span,
            .point = *point,
        };
        if (!add_rule(rules, rule, error))
            return error_prefix(error, "span %s", settings->name);
    }
    return true;
}

bool rules_add(struct rules *rules, const struct selection *selection, struct error *error)
{
    size_t before = rules->all.count;
    bool ok = true;
    vec_each(settings, &selection->probes)
        ok = ok && add_rule(rules, (struct rule){.settings = *settings}, error);
    vec_each(settings, &selection->spans)
        ok = ok && add_span(rules, settings, error);
    if (!ok)
        rules_truncate(rules, before);
    arena_keep(rules->arena, selection->arena);
    table_finish(&rules->spaces_done);
    return ok;
}

uint64_t rules_space_key(const struct space *space)
{
    uint64_t key = 0;
    for (size_t i = 0; i < space->module_count; i++)
        key += hash_number(i == 0, (uintptr_t)space->modules[i].image);
    return key;
}

bool rule_is_required(const struct rule *rule)
{
    return !rule->settings.optional && !rule->settings.implied;
}

const struct rule *rules_unmatched(const struct rules *rules)
{
    vec_each(rule, &rules->all)
        if (rule_is_required(*rule) && !(*rule)->matched)
            return *rule;
    return rules_all_unmatched(rules);
}

const struct rule *rules_all_unmatched(const struct rules *rules)
{
    const struct rule *first = NULL;
    vec_each(rule, &rules->all) {
        if ((*rule)->settings.implied)
            continue;
        if ((*rule)->matched)
            return NULL;
        if (!first || ((*rule)->span && !first->span))
            first = *rule;
    }
    return first;
}

static bool is_named(const char *field, const char *name)
{
    return field && strcmp(field, name) == 0;
}

bool rules_compare_field(const struct rules *rules, const char *name)
{
    vec_each(rule, &rules->all)
        if (is_named((*rule)->settings.by, name))
            return true;
    vec_each(span, &rules->spans)
        if (is_named((*span)->settings.by, name) || is_named((*span)->settings.key, name))
            return true;
    return table_get(&rules->compared, hash_text(0, name)) != NULL;
}

void rules_add_compared(struct rules *rules, const char *name)
{
    table_put(&rules->compared, hash_text(0, name), rules);
}

static void copy_strings(struct arena *arena, const char **const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *strings[i] = arena_strdup(arena, *strings[i]);
}

static const struct filter *copy_filter(struct arena *arena, const struct filter *filter)
{
    return filter ? filter_parse(filter->text, arena, NULL) : NULL;
}

static struct probe_rule copy_probe_rule(struct arena *arena, struct probe_rule rule)
{
    const char **const strings[] = {&rule.probe, &rule.category, &rule.by, &rule.measure,
                                    &rule.level};
    copy_strings(arena, strings, COUNT_OF(strings));
    rule.where = copy_filter(arena, rule.where);
    struct field_spec *fields = arena_copy_vec(arena, &rule.fields);
    for (size_t i = 0; i < rule.fields.count; i++) {
        fields[i].name = arena_strdup(arena, fields[i].name);
        fields[i].path = arena_strdup(arena, fields[i].path);
    }
    rule.fields.items = fields;
    const char **keywords = arena_copy_vec(arena, &rule.keywords);
    for (size_t i = 0; i < rule.keywords.count; i++)
        keywords[i] = arena_strdup(arena, keywords[i]);
    rule.keywords.items = keywords;
    return rule;
}

static struct span_rule copy_span_rule(struct arena *arena, struct span_rule rule)
{
    const char **const strings[] = {&rule.name, &rule.key, &rule.category, &rule.by};
    copy_strings(arena, strings, COUNT_OF(strings));
    rule.where = copy_filter(arena, rule.where);
    struct span_point *points = arena_copy_vec(arena, &rule.points);
    for (size_t i = 0; i < rule.points.count; i++)
        points[i].probe = arena_strdup(arena, points[i].probe);
    rule.points.items = points;
    return rule;
}

struct selection selection_copy(const struct selection *selection)
{
    struct selection copy = {.arena = arena_create(), .stuck_after_ns = selection->stuck_after_ns};
    vec_each(rule, &selection->probes)
        vec_push(&copy.probes, copy_probe_rule(copy.arena, *rule));
    vec_each(rule, &selection->spans)
        vec_push(&copy.spans, copy_span_rule(copy.arena, *rule));
    return copy;
}

void selection_copy_finish(struct selection *copy)
{
    vec_finish(&copy->probes);
    vec_finish(&copy->spans);
    arena_release(copy->arena);
    copy->arena = NULL;
}
