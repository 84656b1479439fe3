#include "collectors/runtimes/dotnet/event_sources.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/event_intake.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/providers.h"
#include "collectors/runtimes/dotnet/registry.h"
#include "collectors/target/processes.h"

#define SURVEY_NS NS_PER_S

enum {
    MOST_SOURCES = 40 /* the runtime has room for 64 sessions, of all tools */
};

struct source *event_sources_find(const struct events *events, const char *name,
                                  const struct provider *known)
{
    vec_each(source, &events->sources)
        if ((*source)->known == known && strcmp((*source)->provider.name, name) == 0)
            return *source;
    return NULL;
}

static struct source *add_source(struct events *events, const char *name,
                                 const struct provider *known)
{
    struct target *target = events->handles->target;
    struct source *source = event_sources_find(events, name, known);
    if (source)
        return source;
    if (events->sources.count == MOST_SOURCES) {
        journal_note(&target->journal, "only %d sources of .NET events are read: name fewer",
                     MOST_SOURCES);
        return NULL;
    }
    const struct event_rules *rules = &events->rules;
    source = xcalloc(1, sizeof *source);
    *source = (struct source){
        .provider = {arena_strdup(target->arena, name), event_rules_keywords(rules),
                     .level = rules->level},
        .request = {&source->provider, .provider_count = 1},
        .known = known,
        .owner = events,
    };
    if (known)
        source->provider = *known;
    source->feed = feeds_add(events->feeds, &source->request, event_intake_listener(source));
    vec_push(&events->sources, source);
    return source;
}

static void widen(struct source *source, const struct event_rule *rule, bool may_pair)
{
    if (!source)
        return;
    if (may_pair)
        activity_ids_want(&((struct events *)source->owner)->ids);
    if (rule->settings.stacks && !source->request.stacks)
        feed_restart(source->feed);
    source->request.stacks |= rule->settings.stacks;
}

/* Returns whether it is a provider that has only known events. */
static bool enable_known(struct events *events, const struct event_rule *rule)
{
    bool is_reserved = false;
    for (const struct known_event *known = known_events; known->source; known++) {
        char *name = event_full_name(&known->type);
        bool is_named = text_glob(rule->pattern, name);
        name[event_task_length(name, known->type.opcode)] = '\0';
        is_named |= text_glob(rule->pattern, name);
        free(name);
        is_reserved |= strcmp(known->type.provider, rule->provider_pattern) == 0;
        if (!is_named)
            continue;
        struct source *source =
            event_rule_selects(rule)
                ? add_source(events, known->source->name, known->source)
                : event_sources_find(events, known->source->name, known->source);
        widen(source, rule, known->type.opcode == OPCODE_START);
        if (source)
            source->making_ns = known->making_ns;
        if (source)
            event_rows_get(events->rows, source, &known->type,
                           known->type.field_count && !known->rewrite);
    }
    return is_reserved;
}

static void enable_named(struct events *events, const struct event_rule *rule, const char *provider)
{
    struct source *source = event_rule_selects(rule) ? add_source(events, provider, NULL)
                                                     : event_sources_find(events, provider, NULL);
    widen(source, rule, true);
}

static uint64_t registry_of(struct events *events, const struct process *process)
{
    uint64_t *address =
        table_get_or_add(&events->registries, (uint64_t)process->pid, sizeof *address);
    if (!*address)
        *address = registry_find(process->space, process->anchor_tid);
    events->has_registry |= *address != 0;
    return *address;
}

static void survey_provider(struct events *events, pid_t tid, const struct registered *provider,
                            struct arena *arena)
{
    vec_each(rule, &events->rules.all)
        if (!pattern_is_literal(rule->provider_pattern) && provider_is_ordinary(provider->name) &&
            text_glob(rule->provider_pattern, provider->name))
            enable_named(events, rule, provider->name);
    struct source *source = event_sources_find(events, provider->name, NULL);
    if (!source || source->has_rows)
        return;
    struct trace_types types = {0};
    source->pid = tid;
    registry_read_events(tid, provider, arena, &types);
    vec_each(type, &types) {
        /* The first is the source's own, for its errors. */
        if ((*type)->id && event_is_ordinary(*type))
            event_rows_get(events->rows, source, *type, (*type)->field_count > 0);
        source->has_rows |= (*type)->id && source->running;
    }
    source->is_registered = true;
    vec_finish(&types);
}

void event_sources_survey(struct events *events)
{
    bool is_needed = activity_ids_review(&events->ids);
    vec_each(rule, &events->rules.all)
        is_needed |= !pattern_is_literal(rule->provider_pattern);
    vec_each(source, &events->sources)
        is_needed |= !(*source)->known && !(*source)->has_rows;
    events->next_survey_ns = clock_monotonic_ns() + SURVEY_NS;
    vec_each(process, &events->handles->target->processes.all) {
        if (!is_needed || !dotnet_is_in((*process)->space) || !registry_of(events, *process))
            continue;
        struct arena *arena = arena_create();
        struct registry providers = {0};
        registry_read((*process)->anchor_tid, registry_of(events, *process), arena, &providers);
        vec_each(provider, &providers) {
            survey_provider(events, (*process)->anchor_tid, provider, arena);
            if (strcmp(provider->name, ACTIVITY_PROVIDER) == 0)
                activity_ids_confirm(&events->ids, (*process)->pid, clock_monotonic_ns());
        }
        vec_finish(&providers);
        arena_release(arena);
    }
}

/* A rule that only describes a span's point can widen its source once the span has enabled it. */
static bool enable_all(struct events *events, bool selecting, struct error *error)
{
    vec_each(rule, &events->rules.all) {
        if (event_rule_selects(rule) != selecting || enable_known(events, rule) ||
            !pattern_is_literal(rule->provider_pattern))
            continue;
        if (!provider_is_safe(rule->provider_pattern))
            return error_usage(error, "%s is not enabled, since that would slow the process badly",
                               rule->provider_pattern);
        enable_named(events, rule, rule->provider_pattern);
    }
    return true;
}

static bool check_rule(struct events *events, const struct event_rule *rule, bool may_wait,
                       struct error *error)
{
    bool is_literal = pattern_is_literal(rule->provider_pattern);
    const struct source *source = event_sources_find(events, rule->provider_pattern, NULL);
    if (rule->matched || !event_rule_is_required(rule) || (source && may_wait))
        return true;
    struct journal *journal = &events->handles->target->journal;
    char *names = event_rows_names(events->rows, rule->provider_pattern);
    bool ok = true;
    if (is_literal && !source)
        ok = error_fail(error, "nothing matches '%s'; 'perfdash list' shows the events",
                        rule->settings.probe);
    else if (is_literal && event_rows_resemble(events->rows, rule->pattern))
        ok = error_fail(error, "nothing matches '%s'%s; that source has %s", rule->settings.probe,
                        events->rules.keywords.count || events->rules.level < LEVEL_VERBOSE
                            ? " with that --level and --keyword"
                            : "",
                        names);
    else if (is_literal && *names)
        journal_tell(
            journal, REPORT_NOTICE,
            "%s declares only %s: '%s' will be counted if it is written without a declaration",
            rule->provider_pattern, names, rule->settings.probe);
    else if (!is_literal && !events->has_registry && !may_wait)
        ok = error_fail(error,
                        "the sources of this process cannot be listed without the permission to "
                        "debug it: name the source in '%s' in full, or use sudo",
                        rule->settings.probe);
    else if (events->has_registry && !*names && !(source && source->is_registered))
        journal_tell(journal, REPORT_NOTICE,
                     "the process has no source %s yet: '%s' will be counted when it has",
                     rule->provider_pattern, rule->settings.probe);
    free(names);
    return ok;
}

bool event_source_is_named(const struct events *events, const struct source *source, size_t first)
{
    for (size_t i = first; !source->known && i < events->rules.all.count; i++)
        if (text_glob(events->rules.all.items[i].provider_pattern, source->provider.name))
            return true;
    return false;
}

void event_sources_want_feeds(struct events *events)
{
    activity_ids_review(&events->ids);
    vec_each(source, &events->sources)
        feed_set_wanted((*source)->feed,
                        !(*source)->is_unused && !event_guard_is_resting(events->guard, *source));
}

bool event_sources_start(struct events *events, size_t first, bool may_wait, struct error *error)
{
    event_rows_reconfigure(events->rows, first);
    if (!enable_all(events, true, error) || !enable_all(events, false, error))
        return false;
    event_sources_survey(events);
    vec_each(source, &events->sources)
        (*source)->is_unused &= !event_rows_use(events->rows, *source) &&
                                !event_source_is_named(events, *source, first);
    event_sources_want_feeds(events);
    if (!feeds_settle(events->feeds, may_wait, error))
        return false;
    event_sources_survey(events);
    bool ok = true;
    for (size_t i = first; ok && i < events->rules.all.count; i++)
        ok = check_rule(events, &events->rules.all.items[i], may_wait, error);
    return ok && event_rows_check_fields(events->rows, first, error);
}
