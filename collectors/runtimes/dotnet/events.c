/*
 * The monitor of .NET's events. The rules say which sources to enable: event_sources.h. Their
 * events come in through event_intake.h, and are counted in rows, which pass them on to spans.
 */
#include "base/clock.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/event_sources.h"

/* The runtime sends what it has every 100 ms. */
#define DELAY_NS (150 * NS_PER_MS)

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

static bool add(void *monitor, const struct selection *selection, bool may_wait,
                struct error *error)
{
    struct events *events = monitor;
    size_t first = events->rules.all.count;
    if (event_rules_add(&events->rules, selection, error) &&
        event_sources_start(events, first, may_wait, error))
        return true;
    events->rules.all.count = first;
    event_rows_reconfigure(events->rows, first);
    vec_each(source, &events->sources)
        (*source)->is_unused |=
            !event_rows_use(events->rows, *source) && !event_source_is_named(events, *source, 0);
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
        const struct source *source = event_sources_find(events, rule->provider_pattern, NULL);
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
    event_sources_want_feeds(events);
    int64_t next_ns = feeds_poll(events->feeds);
    event_guard_review(events->guard, &events->sources, feeds_horizon_ns(events->feeds));
    if (clock_monotonic_ns() >= events->next_survey_ns)
        event_sources_survey(events);
    return next_ns;
}

static int64_t lag_ns(const void *monitor)
{
    return ((const struct events *)monitor)->sources.count ? DELAY_NS : 0;
}

static void catch_up(void *monitor, pid_t pid)
{
    struct events *events = monitor;
    event_sources_want_feeds(events);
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
    .awaits_runtime = dotnet_is_starting,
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
