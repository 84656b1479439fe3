#include "cli/rules/profile.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/rules/fields.h"
#include "cli/rules/method_names.h"
#include "cli/rules/syntax.h"
#include "collectors/arguments/path.h"

#include <string.h>
#include <strings.h>

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

/* The gravest first. */
static const char *const levels[] = {"error", "warning", "info", "debug"};

static const char *const returns_names[] = {
    [RETURNS_AUTO] = "auto",
    [RETURNS_SITES] = "sites",
    [RETURNS_TRAMPOLINE] = "trampoline",
    [RETURNS_NONE] = "none",
};

void profile_init(struct profile *profile)
{
    *profile = (struct profile){.selection.arena = arena_create()};
}

void profile_finish(struct profile *profile)
{
    vec_finish(&profile->selection.probes);
    vec_finish(&profile->selection.spans);
    vec_finish(&profile->limits);
    arena_release(profile->selection.arena);
    profile->selection.arena = NULL;
}

static size_t level_rank(const char *level)
{
    size_t rank = 0;
    while (rank < COUNT_OF(levels) && strcasecmp(levels[rank], level) != 0)
        rank++;
    return rank;
}

bool event_level_parse(const char *text, const char **level, struct error *error)
{
    size_t rank = level_rank(text);
    if (rank == COUNT_OF(levels))
        return error_usage(error, "'%s' is no level; use error, warning, info or debug", text);
    *level = levels[rank];
    return true;
}

static bool passes(const struct event_filter *filter, const struct probe_rule *rule)
{
    if (!filter || rule->implied || !syntax_is_event(rule->probe))
        return true;
    /* A .NET event has a level and keywords of its own. */
    if (probe_is_source_event(rule->probe) && !rule->level && !rule->keywords.count)
        return true;
    if (filter->level && level_rank(rule->level ? rule->level : "info") > level_rank(filter->level))
        return false;
    vec_each(wanted, &filter->keywords)
        vec_each(keyword, &rule->keywords)
            if (strcasecmp(*wanted, *keyword) == 0)
                return true;
    return filter->keywords.count == 0;
}

void tuning_merge(struct tuning *tuning, const struct tuning *other)
{
    if (other->interval_ns)
        tuning->interval_ns = other->interval_ns;
    if (other->max_overhead != 0)
        tuning->max_overhead = other->max_overhead;
    if (other->has_returns) {
        tuning->has_returns = true;
        tuning->returns = other->returns;
    }
}

void profile_merge(struct profile *profile, const struct profile *other,
                   const struct event_filter *filter)
{
    struct selection *selection = &profile->selection;
    arena_keep(selection->arena, other->selection.arena);
    vec_each(rule, &other->selection.probes) {
        /* An event that is left out may still be the point of a span, which needs its fields. */
        struct probe_rule copy = *rule;
        copy.implied |= !passes(filter, rule);
        vec_push(&selection->probes, copy);
    }
    vec_each(span, &other->selection.spans) {
        struct span_rule *same = profile_find_span(profile, span->name);
        if (same)
            *same = *span;
        else
            vec_push(&selection->spans, *span);
    }
    vec_each(limit, &other->limits)
        vec_push(&profile->limits, *limit);
    if (other->selection.least_level)
        selection->least_level = other->selection.least_level;
    if (other->selection.keywords.count)
        selection->keywords = other->selection.keywords;
    if (other->selection.stuck_after_ns)
        selection->stuck_after_ns = other->selection.stuck_after_ns;
    tuning_merge(&profile->tuning, &other->tuning);
}

bool profile_is_empty(const struct profile *profile)
{
    vec_each(rule, &profile->selection.probes)
        if (!rule->implied)
            return false;
    return profile->selection.spans.count == 0;
}

bool profile_watches_calls(const struct profile *profile)
{
    return selection_has_stuck_limits(&profile->selection);
}

struct span_rule *profile_find_span(const struct profile *profile, const char *name)
{
    vec_each(span, &profile->selection.spans)
        if (strcmp(span->name, name) == 0)
            return span;
    return NULL;
}

struct span_rule *profile_add_span(struct profile *profile, const char *name, struct error *error)
{
    struct selection *selection = &profile->selection;
    if (profile_find_span(profile, name)) {
        error_usage(error, "there already is a span called '%s'", name);
        return NULL;
    }
    vec_push(&selection->spans, (struct span_rule){.name = name});
    return &selection->spans.items[selection->spans.count - 1];
}

bool profile_add_limit(struct profile *profile, const char *subject, const char *text,
                       struct error *error)
{
    static const struct {
        const char *typed, *statistic;
        double quantile;
    } statistics[] = {
        {"mean", "mean", 0},     {"avg", "mean", 0},       {"average", "mean", 0},
        {"p50", "p50", 0.5},     {"p90", "p90", 0.9},      {"p99", "p99", 0.99},
        {"p999", "p999", 0.999}, {"p99.9", "p999", 0.999},
    };
    const char *name = NULL;
    const char *time = NULL;
    if (!syntax_cut(profile->selection.arena, text, strchr(text, '>'), &name, &time))
        return error_usage(error, "expected a limit such as 'p99>5ms' (in a shell, quote it)");
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        if (strcasecmp(name, statistics[i].typed) != 0)
            continue;
        struct limit limit = {subject, statistics[i].statistic, statistics[i].quantile, 0};
        if (!syntax_parse_time(time, &limit.above_ns, error))
            return false;
        vec_push(&profile->limits, limit);
        return true;
    }
    return error_usage(error, "'%s' cannot have a limit; use mean, p50, p90, p99 or p999", name);
}

static bool may_have_variables(const char *text)
{
    struct probe probe;
    if (!probe_parse(&probe, text, NULL))
        return true;
    bool is_line = probe.kind == PROBE_LINE;
    probe_finish(&probe);
    return is_line || !syntax_is_event(text);
}

static bool has_variables(const struct profile *profile)
{
    vec_each(rule, &profile->selection.probes)
        if (may_have_variables(rule->probe))
            return true;
    vec_each(span, &profile->selection.spans)
        vec_each(point, &span->points)
            if (may_have_variables(point->probe))
                return true;
    return false;
}

bool profile_check_field(const struct profile *profile, const char *name, struct error *error)
{
    /* A function's parameters are known only once its file has been read. */
    struct path path;
    if (has_variables(profile) && path_parse(&path, name, NULL))
        return true;
    /* A .NET event's fields are known only to its process, and are checked there. */
    vec_each(rule, &profile->selection.probes)
        if (fields_find(rule, name) || probe_is_source_event(rule->probe))
            return true;
    vec_each(span, &profile->selection.spans)
        if (span->points.count && probe_is_source_event(span->points.items[0].probe))
            return true;
    return error_usage(
        error, "no field is called '%s'; capture it first, with fields such as %s:i64", name, name);
}

const char *tuning_returns_name(enum plan_returns returns)
{
    return returns_names[returns];
}

static bool set_returns(struct tuning *tuning, const char *value, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(returns_names); i++) {
        if (strcasecmp(value, returns_names[i]) == 0) {
            tuning->has_returns = true;
            tuning->returns = (enum plan_returns)i;
            return true;
        }
    }
    return error_usage(error, "'%s' is not auto, sites or trampoline", value);
}

static bool set_max_overhead(struct tuning *tuning, const char *value, struct error *error)
{
    if (strcasecmp(value, "off") == 0) {
        tuning->max_overhead = -1;
        return true;
    }
    return (units_parse_percent(value, &tuning->max_overhead, NULL) && tuning->max_overhead > 0 &&
            tuning->max_overhead <= 1) ||
           error_usage(error, "'%s' is neither 'off' nor a percentage above 0 and up to 100",
                       value);
}

bool tuning_set(struct tuning *tuning, const char *name, const char *value, struct error *error)
{
    if (strcmp(name, "returns") == 0)
        return set_returns(tuning, value, error);
    if (strcmp(name, "max-overhead") == 0)
        return set_max_overhead(tuning, value, error);
    return units_parse_duration(value, &tuning->interval_ns, error) &&
           (tuning->interval_ns >= SHORTEST_INTERVAL_NS ||
            error_usage(error, "the interval must be at least 10ms"));
}

/* "libc" and "/lib/libc.so.6" both name libc.so.6. */
static bool names_module(const char *typed, const char *module)
{
    const char *name = basename(typed);
    size_t length = strlen(name);
    return text_glob(name, module) ||
           (strncmp(name, module, length) == 0 && strchr(".-", module[length]));
}

bool probe_names(const struct probe *probe, const char *name, const char *module)
{
    return probe->kind != PROBE_ADDRESS && text_glob(probe->pattern, name) &&
           (!probe->module || names_module(probe->module, module));
}

bool probe_names_entry(const struct probe *probe, const struct catalog_entry *entry)
{
    enum probe_kind kind = entry->is_event ? PROBE_EVENT : PROBE_NAME;
    if (entry->prefix)
        kind = strcmp(entry->prefix, "counter") == 0 ? PROBE_COUNTER : PROBE_SOURCE_EVENT;
    return probe->kind == kind && probe_names(probe, entry->name, entry->module);
}

static bool names_method(const struct probe *probe, const struct row *row)
{
    return (!probe->module || names_module(probe->module, row->module)) &&
           pattern_names_method(probe->pattern, row);
}

bool probe_names_row(const struct probe *probe, const struct row *row)
{
    if (probe->kind == PROBE_ADDRESS)
        return probe->address == row->address &&
               (!probe->module || names_module(probe->module, row->module));
    return probe->kind == PROBE_NAME &&
           (probe_names(probe, row->name, row->module) ||
            probe_names(probe, row->symbol, row->module) || names_method(probe, row));
}
