/*
 * The monitor of .NET's events. The rules say which sources to enable. Each event that comes is
 * charged to the guard, decoded, and counted in its row, which passes it on to its spans.
 */
#include "base/clock.h"
#include "base/text.h"
#include "collectors/runtimes/dotnet/activity_ids.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/event_guard.h"
#include "collectors/runtimes/dotnet/event_rows.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/providers.h"
#include "collectors/runtimes/dotnet/registry.h"
#include "collectors/runtimes/dotnet/web_requests.h"
#include "collectors/target/processes.h"

/* The runtime sends what it has every 100 ms. */
#define DELAY_NS (150 * NS_PER_MS)
#define SURVEY_NS NS_PER_S

enum {
    MOST_SOURCES = 40 /* the runtime has room for 64 sessions, of all tools */
};

struct events {
    struct monitor_handles *handles;
    struct feeds *feeds;
    struct event_rules rules;
    struct event_spans *spans;
    struct event_rows *rows;
    struct event_guard *guard;
    struct sources sources;
    struct activity_ids ids;
    struct payload_room room;

    struct table registries; /* by pid: where the process lists its providers */
    bool has_registry, is_draining;
    int64_t next_survey_ns;
};

static void *create(struct monitor_handles *handles)
{
    struct events *events = xcalloc(1, sizeof *events);
    events->handles = handles;
    events->feeds = feeds_create(handles->target, DELAY_NS);
    events->ids = (struct activity_ids){handles->target, .feeds = events->feeds};
    events->rules = (struct event_rules){handles->target->arena, .level = LEVEL_VERBOSE};
    events->spans = event_spans_create(handles);
    events->rows = event_rows_create(handles, &events->rules, events->spans);
    events->guard = event_guard_create(handles->target, handles->max_overhead);
    return events;
}

static void destroy(void *monitor)
{
    struct events *events = monitor;
    feeds_destroy(events->feeds);
    activity_ids_finish(&events->ids);
    event_guard_destroy(events->guard);
    event_rows_destroy(events->rows);
    event_spans_destroy(events->spans);
    vec_each(source, &events->sources) {
        table_finish(&(*source)->rows_by_type);
        free(*source);
    }
    vec_finish(&events->sources);
    vec_finish(&events->rules.all);
    table_finish_freeing(&events->registries);
    free(events);
}

static struct event_row *row_of(struct source *source, const struct trace_type *type,
                                bool is_described)
{
    struct events *events = source->owner;
    struct event_row *row = table_get(&source->rows_by_type, (uintptr_t)type);
    if (!row && event_is_ordinary(type) &&
        (row = event_rows_get(events->rows, source, type, is_described)))
        table_put(&source->rows_by_type, (uintptr_t)type, row);
    return row;
}

static void count(struct source *source, const struct trace_event *event,
                  const struct known_event *known)
{
    struct events *events = source->owner;
    if (known && known->is_throw)
        event_spans_throw(events->spans, event->tid, event->at_ns);
    struct event_row *row = row_of(source, known ? &known->type : event->type, false);
    if (!row || !event_row_is_used(row))
        return;
    struct trace_event described = *event;
    if (known && known->type.field_count)
        described.type = &known->type;
    struct fields fields = payload_decode(&described, &events->room);
    if (known && known->rewrite && !known->rewrite(&fields, &events->room))
        return;
    if (known && known->ends_with_tid) {
        uint64_t *tid = &events->room.fields[fields.count - 1].value.number;
        *tid = (uint64_t)eventpipe_outer_tid(event, (pid_t)*tid);
    }
    struct occurrence occurrence = occurrence_of(event, fields);
    occurrence.is_left_by_throw = known && known->is_left_by_throw;
    occurrence.may_lack_activity =
        !occurrence.activity && !activity_ids_were_on(&events->ids, event->pid, event->at_ns);
    if (event->type->opcode == OPCODE_START && occurrence.activity)
        activity_ids_confirm(&events->ids, event->pid, event->at_ns);
    event_rows_count(events->rows, row, &occurrence);
}

static bool is_known_as(const struct trace_type *type, const struct known_event *known)
{
    return known->streamed_name ? strcmp(type->name, known->streamed_name) == 0
                                : type->id == known->type.id;
}

static void notice_other_tool(struct source *source, const struct trace_event *event)
{
    if (source->known != &web_requests || !web_requests_announce(event))
        return;
    if (source->announcements_due > 0)
        source->announcements_due--;
    else
        journal_note(
            &((struct events *)source->owner)->handles->target->journal,
            "another tool has begun to trace requests, and the runtime serves only one: "
            "from now or from when it leaves, requests are not counted. Attach again then");
}

static void on_event(void *context, const struct trace_event *event)
{
    struct source *source = context;
    source->pid = event->pid;
    event_guard_charge(((struct events *)source->owner)->guard, source, event);
    if (strcasecmp(event->type->provider, source->provider.name) != 0)
        return;
    notice_other_tool(source, event);
    if (!source->known)
        count(source, event, NULL);
    for (const struct known_event *known = known_events; source->known && known->source; known++)
        if (known->source == source->known && is_known_as(event->type, known))
            count(source, event, known);
}

static void on_start(void *context, pid_t pid, int64_t at_ns)
{
    struct source *source = context;
    (void)pid;
    source_start(source, at_ns);
    source->announcements_due += WEB_REQUEST_KINDS;
    ((struct events *)source->owner)->next_survey_ns = 0;
}

static void on_end(void *context, pid_t pid, enum feed_ending ending, int64_t at_ns)
{
    struct source *source = context;
    struct events *events = source->owner;
    table_finish(&source->rows_by_type);
    if ((events->is_draining || source->is_unused) && ending == FEED_STOPPED) {
        source_end(source, FEED_EXITED, at_ns);
        return;
    }
    source_end(source, ending, at_ns);
    event_spans_give_up(events->spans, source, pid, ending == FEED_EXITED);
    if (ending != FEED_EXITED)
        return;
    free(table_remove(&events->registries, (uint64_t)pid));
    activity_ids_forget(&events->ids, pid);
}

static void on_dropped(void *context, pid_t pid, int64_t dropped)
{
    struct source *source = context;
    source->dropped += dropped;
    event_spans_give_up(((struct events *)source->owner)->spans, source, pid, false);
}

static struct source *find_source(const struct events *events, const char *name,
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
    struct source *source = find_source(events, name, known);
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
    source->feed =
        feeds_add(events->feeds, &source->request,
                  (struct feed_listener){on_event, on_start, on_end, on_dropped, source});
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
        struct source *source = event_rule_selects(rule)
                                    ? add_source(events, known->source->name, known->source)
                                    : find_source(events, known->source->name, known->source);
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
                                                     : find_source(events, provider, NULL);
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
    struct source *source = find_source(events, provider->name, NULL);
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

/* Finds the providers that globs stand for, and gives rows to events that have not fired yet. */
static void survey(struct events *events)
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
    const struct source *source = find_source(events, rule->provider_pattern, NULL);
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

/* Whether a rule from `first` on asks for a plain EventSource. */
static bool is_named(const struct events *events, const struct source *source, size_t first)
{
    for (size_t i = first; !source->known && i < events->rules.all.count; i++)
        if (text_glob(events->rules.all.items[i].provider_pattern, source->provider.name))
            return true;
    return false;
}

static void want_feeds(struct events *events)
{
    activity_ids_review(&events->ids);
    vec_each(source, &events->sources)
        feed_set_wanted((*source)->feed,
                        !(*source)->is_unused && !event_guard_is_resting(events->guard, *source));
}

static bool start_rules(struct events *events, size_t first, bool may_wait, struct error *error)
{
    event_rows_reconfigure(events->rows, first);
    if (!enable_all(events, true, error) || !enable_all(events, false, error))
        return false;
    survey(events);
    vec_each(source, &events->sources)
        (*source)->is_unused &=
            !event_rows_use(events->rows, *source) && !is_named(events, *source, first);
    want_feeds(events);
    if (!feeds_settle(events->feeds, may_wait, error))
        return false;
    survey(events);
    bool ok = true;
    for (size_t i = first; ok && i < events->rules.all.count; i++)
        ok = check_rule(events, &events->rules.all.items[i], may_wait, error);
    return ok && event_rows_check_fields(events->rows, first, error);
}

static bool add(void *monitor, const struct selection *selection, bool may_wait,
                struct error *error)
{
    struct events *events = monitor;
    size_t first = events->rules.all.count;
    if (event_rules_add(&events->rules, selection, error) &&
        start_rules(events, first, may_wait, error))
        return true;
    events->rules.all.count = first;
    event_rows_reconfigure(events->rows, first);
    vec_each(source, &events->sources)
        (*source)->is_unused |=
            !event_rows_use(events->rows, *source) && !is_named(events, *source, 0);
    return false;
}

static bool remove_row(void *monitor, uint32_t row_id)
{
    struct events *events = monitor;
    if (!event_rows_remove(events->rows, row_id) && !event_spans_remove(events->spans, row_id))
        return false;
    vec_each(source, &events->sources)
        (*source)->is_unused =
            ((*source)->known || (*source)->has_rows) && !event_rows_use(events->rows, *source);
    return true;
}

static const struct parameter_listing *list_fields(const void *monitor, uint32_t row_id)
{
    const struct events *events = monitor;
    const struct parameter_listing *listing = event_rows_list_fields(events->rows, row_id);
    return listing ? listing : event_spans_list_fields(events->spans, row_id);
}

static bool edit_row(void *monitor, const struct row_edit *edit, struct error *error)
{
    struct events *events = monitor;
    return event_rows_have(events->rows, edit->row_id)
               ? event_rows_edit(events->rows, edit, error)
               : event_spans_edit(events->spans, edit, error);
}

static void list_edited(const void *monitor, struct edited_rows *edited)
{
    const struct events *events = monitor;
    event_rows_list_edited(events->rows, edited);
    event_spans_list_edited(events->spans, edited);
}

/* Where the process could not be asked, a source may be there and silent. */
static const char *unmatched(const void *monitor)
{
    const struct events *events = monitor;
    vec_each(rule, &events->rules.all) {
        const struct source *source = find_source(events, rule->provider_pattern, NULL);
        bool may_be_silent =
            source && !source->has_rows && (source->is_registered || !events->has_registry);
        bool is_found = feeds_have_run(events->feeds) && (rule->matched || may_be_silent);
        if (event_rule_is_required(rule) && !is_found)
            return rule->settings.probe;
    }
    return NULL;
}

static int descriptor(const void *monitor)
{
    return feeds_fd(((const struct events *)monitor)->feeds);
}

static int64_t poll_events(void *monitor)
{
    struct events *events = monitor;
    if (!events->sources.count && !events->rules.all.count)
        return INT64_MAX;
    want_feeds(events);
    int64_t next_ns = feeds_poll(events->feeds);
    event_guard_review(events->guard, &events->sources, feeds_horizon_ns(events->feeds));
    if (clock_monotonic_ns() >= events->next_survey_ns)
        survey(events);
    return next_ns;
}

static int64_t lag_ns(const void *monitor)
{
    return ((const struct events *)monitor)->sources.count ? DELAY_NS : 0;
}

static void catch_up(void *monitor, pid_t pid)
{
    struct events *events = monitor;
    want_feeds(events);
    feeds_catch_up(events->feeds, pid);
}

static void drain(void *monitor)
{
    struct events *events = monitor;
    events->is_draining = true;
    feeds_drain(events->feeds);
    events->is_draining = false;
}

static bool check(void *monitor)
{
    struct events *events = monitor;
    return event_spans_check(events->spans, feeds_horizon_ns(events->feeds));
}

static void reset_recent(void *monitor)
{
    event_spans_reset_recent(((struct events *)monitor)->spans);
}

static void collect(void *monitor, struct snapshot *snapshot)
{
    struct events *events = monitor;
    if (!events->sources.count)
        return;
    int64_t now_ns = feeds_horizon_ns(events->feeds);
    vec_each(source, &events->sources) {
        source_settle(*source, now_ns);
        snapshot->lost[LOST_EVENTS] += (*source)->dropped;
    }
    event_rows_collect(events->rows, snapshot);
    event_spans_collect(events->spans, snapshot, now_ns);
    event_guard_collect(events->guard, snapshot);
}

const struct monitor_type dotnet_events_monitor = {
    .takes = event_rules_take,
    .fits = dotnet_is_in,
    .create = create,
    .destroy = destroy,
    .add = add,
    .remove = remove_row,
    .list_fields = list_fields,
    .edit = edit_row,
    .list_edited = list_edited,
    .unmatched = unmatched,
    .fd = descriptor,
    .poll = poll_events,
    .lag_ns = lag_ns,
    .catch_up = catch_up,
    .drain = drain,
    .check = check,
    .reset_recent = reset_recent,
    .collect = collect,
};
