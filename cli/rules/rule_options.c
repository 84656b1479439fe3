#include "cli/rules/rule_options.h"

#include "cli/rules/conditions.h"
#include "cli/rules/fields.h"
#include "cli/rules/preset.h"
#include "cli/rules/spans.h"
#include "cli/rules/syntax.h"

#include <string.h>

const struct option_spec rule_options[] = {
    {.help = "What to measure"},
    {"preset", 0, "NAME|FILE", "probes and options from a shipped preset or a file"},
    {"category", 0, "NAME=PROBE", "a named group with its own totals"},
    {"fields", 0, "PROBE=LIST", "to capture: 'f=order.id,return', 'read=fd:i32'"},
    {"by", 0, "PROBE=FIELD", "split a row by a field, sql(FIELD) or path(FD)"},
    {"where", 0, "PROBE=CONDITION", "count only these calls: 'read=fd == 3'"},
    {"span", 0, "NAME=A..B", "time from point to point: 'job=get..put%return'"},
    {"span-key", 0, "NAME=FIELD", "pair its points by a field, not by thread"},
    {"span-cancel", 0, "NAME=POINT", "a point that abandons the span"},
    {"measure", 0, "EVENT=FIELD", "keep the distribution of this field"},
    {"stacks", 0, "EVENT", "keep the stacks of recent events"},
    {"level", 0, "LEVEL", "only events this grave or graver"},
    {"keyword", 0, "WORD", "only events with this keyword"},
    {"count-only", 0, NULL, "count calls without timing them"},
    {"returns", 0, "HOW", "auto, sites or trampoline (at your own risk)"},
    {"max-overhead", 0, "PERCENT", "most of a thread's time, or 'off' (10; run: off)"},
    {"interval", 'i', "T", "time between updates (1s)"},
    {0},
};

static bool split_first(struct profile *profile, const struct option_use *use, const char **left,
                        const char **right, struct error *error)
{
    return syntax_cut(profile->selection.arena, use->value, strchr(use->value, '='), left, right) ||
           error_usage(error, "expected %s", use->spec->value);
}

/* For a PROBE on the left, which may be `operator==`. */
static bool split_last(struct profile *profile, const struct option_use *use, const char **left,
                       const char **right, struct error *error)
{
    return syntax_cut(profile->selection.arena, use->value, strrchr(use->value, '='), left,
                      right) ||
           error_usage(error, "expected %s", use->spec->value);
}

static bool is_span_point(const struct profile *profile, const char *probe)
{
    vec_each(span, &profile->selection.spans)
        vec_each(point, &span->points)
            if (strcmp(point->probe, probe) == 0)
                return true;
    return false;
}

/* Once a .NET source is named, its rows can be named as they are shown, without `event:`. */
static const char *qualify(const struct profile *profile, const char *probe)
{
    const char *colon = strchr(probe, ':');
    char *start = colon ? xprintf("event:%.*s", (int)(colon + 1 - probe), probe) : NULL;
    bool is_of_source = false;
    vec_each(rule, &profile->selection.probes)
        is_of_source |= start && strncmp(rule->probe, start, strlen(start)) == 0;
    free(start);
    return is_of_source ? arena_printf(profile->selection.arena, "event:%s", probe) : probe;
}

static bool add_rule(struct profile *profile, struct probe_rule rule, struct error *error)
{
    rule.probe = qualify(profile, rule.probe);
    if (!syntax_check_probe(rule.probe, error))
        return false;
    vec_push(&profile->selection.probes, rule);
    return true;
}

static struct span_rule *named_span(struct profile *profile, const struct option_use *use,
                                    const char **value, struct error *error)
{
    const char *name = NULL;
    if (!split_first(profile, use, &name, value, error))
        return NULL;
    struct span_rule *span = profile_find_span(profile, name);
    if (!span)
        error_usage(error, "there is no span called '%s'; --span defines one", name);
    return span;
}

static bool read_span(struct profile *profile, const struct option_use *use, struct error *error)
{
    const char *name = NULL;
    const char *points = NULL;
    if (!split_first(profile, use, &name, &points, error))
        return false;
    struct span_rule *span = profile_add_span(profile, name, error);
    return span && span_parse_points(span, points, profile->selection.arena, error);
}

static bool read_span_cancel(struct profile *profile, const struct option_use *use,
                             struct error *error)
{
    const char *points = NULL;
    struct span_rule *span = named_span(profile, use, &points, error);
    return span && span_parse_cancel(span, points, profile->selection.arena, error);
}

static bool read_span_key(struct profile *profile, const struct option_use *use,
                          struct error *error)
{
    const char *key = NULL;
    struct span_rule *span = named_span(profile, use, &key, error);
    if (!span)
        return false;
    span->key = span_take_key_scope(span, key);
    return profile_check_field(profile, span->key, error);
}

/* The fields of a span are those of its first point. */
static bool read_fields(struct profile *profile, const struct option_use *use, struct error *error)
{
    struct probe_rule rule = {0};
    const char *list = NULL;
    if (!split_last(profile, use, &rule.probe, &list, error) ||
        !fields_parse(&rule, list, profile->selection.arena, error))
        return false;
    char *on_return = strstr(rule.probe, "%return");
    if (on_return)
        *on_return = '\0';
    rule.implied = is_span_point(profile, rule.probe);
    const struct span_rule *span = rule.implied ? NULL : profile_find_span(profile, rule.probe);
    if (!span)
        return add_rule(profile, rule, error);
    rule.implied = true;
    vec_each(point, &span->points) {
        rule.probe = point->probe;
        if (point->index == 0)
            vec_push(&profile->selection.probes, rule);
    }
    return true;
}

static bool read_category(struct profile *profile, const struct option_use *use,
                          struct error *error)
{
    struct probe_rule rule = {0};
    if (!split_first(profile, use, &rule.category, &rule.probe, error))
        return false;
    struct span_rule *span = profile_find_span(profile, rule.probe);
    if (span)
        span->category = rule.category;
    return span || add_rule(profile, rule, error);
}

static bool read_by(struct profile *profile, const struct option_use *use, struct error *error)
{
    struct probe_rule rule = {0};
    if (!split_last(profile, use, &rule.probe, &rule.by, error))
        return false;
    rule.by = split_name_parse(profile->selection.arena, rule.by, &rule.by_form);
    struct span_rule *span = profile_find_span(profile, rule.probe);
    if ((!span && !add_rule(profile, rule, error)) || !profile_check_field(profile, rule.by, error))
        return false;
    if (!span)
        return true;
    span->by = rule.by;
    span->by_form = rule.by_form;
    return true;
}

static bool read_where(struct profile *profile, const struct option_use *use, struct error *error)
{
    struct probe_rule rule = {0};
    if (!where_parse_option(&rule, use->value, profile->selection.arena, error))
        return false;
    struct span_rule *span = profile_find_span(profile, rule.probe);
    if (span)
        span->where = rule.where;
    rule.implied = is_span_point(profile, rule.probe);
    return span || add_rule(profile, rule, error);
}

static bool add_event_rule(struct profile *profile, struct probe_rule rule, struct error *error)
{
    return add_rule(profile, rule, error) &&
           (syntax_is_event(qualify(profile, rule.probe)) ||
            error_usage(error,
                        "'%s' is no event; those are written usdt:PROVIDER:NAME or "
                        "event:PROVIDER:NAME",
                        rule.probe));
}

static bool read_measure(struct profile *profile, const struct option_use *use, struct error *error)
{
    struct probe_rule rule = {0};
    return split_last(profile, use, &rule.probe, &rule.measure, error) &&
           (probe_is_source_event(rule.probe) ||
            profile_check_field(profile, rule.measure, error)) &&
           add_event_rule(profile, rule, error);
}

static bool read_stacks(struct profile *profile, const struct option_use *use, struct error *error)
{
    return add_event_rule(profile, (struct probe_rule){.probe = use->value, .stacks = true}, error);
}

static bool read_stuck(struct profile *profile, const struct option_use *use, struct error *error)
{
    if (!strchr(use->value, '='))
        return syntax_parse_time(use->value, &profile->selection.stuck_after_ns, error);
    struct probe_rule rule = {0};
    const char *time = NULL;
    if (!split_last(profile, use, &rule.probe, &time, error) ||
        !syntax_parse_stuck(time, &rule.stuck_after_ns, error))
        return false;
    struct span_rule *span = profile_find_span(profile, rule.probe);
    if (span)
        span->stuck_after_ns = rule.stuck_after_ns;
    return span || add_rule(profile, rule, error);
}

static bool read_limit(struct profile *profile, const struct option_use *use, struct error *error)
{
    const char *equals = strrchr(use->value, '=');
    if (!equals)
        return profile_add_limit(profile, NULL, use->value, error);
    if (equals > use->value && equals[-1] == '>' && !strchr(equals, '>'))
        return error_usage(error, "write > and not >=, as in 'p99>5ms'");
    const char *subject = NULL;
    const char *limit = NULL;
    if (!split_last(profile, use, &subject, &limit, error) ||
        !profile_add_limit(profile, qualify(profile, subject), limit, error))
        return false;
    return profile_find_span(profile, subject) ||
           add_rule(profile, (struct probe_rule){.probe = subject}, error);
}

static bool read_tuning(struct profile *profile, const struct option_use *use, struct error *error)
{
    if (option_is(use, "count-only"))
        return tuning_set(&profile->tuning, "returns", "none", error);
    return tuning_set(&profile->tuning, use->spec->name, use->value, error);
}

/* Each may refer to what those before it define. */
static const struct {
    const char *name;
    bool (*read)(struct profile *profile, const struct option_use *use, struct error *error);
} readers[] = {
    {"span", read_span},         {"span-cancel", read_span_cancel}, {"fields", read_fields},
    {"span-key", read_span_key}, {"category", read_category},       {"by", read_by},
    {"measure", read_measure},   {"stacks", read_stacks},           {"stuck", read_stuck},
    {"limit", read_limit},       {"interval", read_tuning},         {"max-overhead", read_tuning},
    {"returns", read_tuning},    {"count-only", read_tuning},       {"where", read_where},
};

bool rule_options_read_filter(struct event_filter *filter, const struct arguments *arguments,
                              struct arena *arena, struct error *error)
{
    struct words keywords = {0};
    vec_each(use, &arguments->options)
        if (option_is(use, "keyword"))
            syntax_split(arena, use->value, ",", &keywords);
    *filter = (struct event_filter){.keywords = {arena_copy_vec(arena, &keywords), keywords.count}};
    vec_finish(&keywords);
    const char *level = arguments_value(arguments, "level");
    return !level || event_level_parse(level, &filter->level, error) ||
           error_prefix(error, "--level");
}

static bool add_preset(struct profile *profile, const char *name, const struct event_filter *filter,
                       struct error *error)
{
    struct preset preset;
    bool loaded = preset_load(&preset, name, error);
    if (loaded)
        profile_merge(profile, &preset.profile, filter);
    preset_finish(&preset);
    return loaded;
}

bool rule_options_read(struct profile *profile, const struct arguments *arguments,
                       const char *const *probes, size_t probe_count,
                       const struct event_filter *filter, struct error *error)
{
    vec_each(use, &arguments->options)
        if (option_is(use, "preset") && !add_preset(profile, use->value, filter, error))
            return false;
    profile->selection.least_level = filter->level;
    profile->selection.keywords.items = filter->keywords.items;
    profile->selection.keywords.count = filter->keywords.count;
    for (size_t i = 0; i < probe_count; i++)
        if (!add_rule(profile, (struct probe_rule){.probe = probes[i]}, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        vec_each(use, &arguments->options)
            if (option_is(use, readers[i].name) && !readers[i].read(profile, use, error))
                return error_prefix(error, "--%s", readers[i].name);
    }
    if (profile_is_empty(profile) && profile->selection.probes.count > 0)
        return error_usage(error, "--level and --keyword leave none of the preset's events");
    return true;
}
