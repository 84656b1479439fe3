#include "collectors/runtimes/dotnet/event_spans.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/activities.h"
#include "collectors/runtimes/dotnet/span_report.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"

#define RECENT_WINDOW_NS (20 * NS_PER_S)
/* Above the numbers that the kernel gives its spans and open calls. */
#define FIRST_SERIAL (UINT64_C(1) << 48)

enum {
    MOST_SPANS = 1024
};

struct event_spans *event_spans_create(struct monitor_handles *handles)
{
    struct event_spans *spans = xcalloc(1, sizeof *spans);
    *spans = (struct event_spans){handles, .activities = activities_create(handles->target),
                                  .last_serial = FIRST_SERIAL};
    return spans;
}

void event_spans_destroy(struct event_spans *spans)
{
    vec_each(each, &spans->all) {
        struct event_span *span = *each;
        span_pairing_close_all(spans, span, 0, NULL);
        for (int i = 0; i < span->last_index; i++)
            tally_finish(&span->steps[i].tally);
        free(span->example);
        tally_finish(&span->tally);
        splitter_finish(&span->splitter);
        kept_calls_destroy(span->slowest);
        vec_finish(&span->all_sources);
        free(span);
    }
    vec_finish(&spans->all);
    table_finish(&spans->open_by_key);
    early_ends_finish(&spans->early_ends);
    activities_destroy(spans->activities);
    free(spans);
}

static const char *point_name(const struct span_rule *rule, int index)
{
    vec_each(point, &rule->points)
        if (point->index == index)
            return strrchr(point->probe, ':') + 1;
    return "";
}

struct event_span *event_spans_get(struct event_spans *spans, const struct span_rule *rule)
{
    vec_each(span, &spans->all)
        if (strcmp((*span)->rule.name, rule->name) == 0)
            return *span;
    if (spans->all.count == MOST_SPANS)
        return NULL;
    struct arena *arena = spans->handles->target->arena;
    struct event_span *span = xcalloc(1, sizeof *span);
    *span = (struct event_span){monitor_new_row_id(spans->handles), *rule, .tally = TALLY_EMPTY,
                                .slowest = kept_calls_create(false)};
    span->rule.name = arena_strdup(arena, rule->name);
    span->rule.points.count = 0;
    TAILQ_INIT(&span->open);
    vec_each(point, &rule->points)
        span->last_index = MAX(span->last_index, point->index);
    for (int i = 0; i < span->last_index; i++)
        span->steps[i] = (struct span_step){
            arena_printf(arena, "%s..%s", point_name(rule, i), point_name(rule, i + 1)),
            .tally = TALLY_EMPTY};
    vec_push(&spans->all, span);
    return span;
}

void event_span_configure(struct event_span *span, const struct probe_rule *settings)
{
    span->settings = *settings;
    choices_apply(&span->choices, &span->settings);
    span->coverage.is_removed = false;
}

void event_span_add_source(struct event_span *span, struct source *source, bool is_first)
{
    if (is_first && !span->source)
        span->source = source;
    vec_each(present, &span->all_sources)
        if (*present == source)
            return;
    vec_push(&span->all_sources, source);
}

static struct event_span *find(const struct event_spans *spans, uint32_t row_id)
{
    vec_each(span, &spans->all)
        if ((*span)->id == row_id)
            return *span;
    return NULL;
}

bool event_spans_remove(struct event_spans *spans, uint32_t row_id)
{
    struct event_span *span = find(spans, row_id);
    if (!span)
        return false;
    span_pairing_close_all(spans, span, 0, &span->untimed);
    span->coverage.is_removed = true;
    return true;
}

static struct fields fields_of(const struct event_span *span)
{
    return span->example ? span->example->fields : (struct fields){0};
}

const struct parameter_listing *event_spans_list_fields(const struct event_spans *spans,
                                                        uint32_t row_id)
{
    const struct event_span *span = find(spans, row_id);
    return span ? choices_list(row_id, fields_of(span)) : NULL;
}

bool event_spans_edit(struct event_spans *spans, const struct row_edit *edit, struct error *error)
{
    struct event_span *span = find(spans, edit->row_id);
    if (!choices_edit(&span->choices, edit, fields_of(span), spans->handles->target->arena, error))
        return false;
    if (edit->kind == EDIT_SPLIT)
        splitter_finish(&span->splitter);
    choices_apply(&span->choices, &span->settings);
    span->splitter.is_wanted |= span->choices.by != NULL;
    return true;
}

void event_spans_list_edited(const struct event_spans *spans, struct edited_rows *edited)
{
    vec_each(span, &spans->all)
        if ((*span)->choices.has_split || (*span)->choices.has_filter)
            vec_push(edited, (struct edited_row){(*span)->id, (*span)->settings});
}

bool event_span_is_removed(const struct event_span *span)
{
    return span->coverage.is_removed;
}

static bool check_span(struct event_spans *spans, struct event_span *span, int64_t now_ns)
{
    struct target *target = spans->handles->target;
    int64_t limit_ns = span_limit_ns(spans, span);
    bool newly_stuck = false;
    for (struct open_span *open = TAILQ_FIRST(&span->open);
         limit_ns > 0 && open && now_ns - open->first->at_ns > limit_ns;
         open = TAILQ_NEXT(open, links)) {
        const struct process *process = processes_get(target, open->first->pid);
        if (open->stuck || open->left_ns || !process)
            continue;
        stops_look(target, process);
        int64_t lag_ns = clock_monotonic_ns() - now_ns;
        open->stuck = stops_unstopped_since(target->stops, process->pid, open->first->at_ns) >
                      limit_ns + lag_ns;
        newly_stuck |= open->stuck;
    }
    return newly_stuck;
}

bool event_spans_check(struct event_spans *spans, int64_t now_ns)
{
    bool newly_stuck = false;
    vec_each(each, &spans->all) {
        struct event_span *span = *each;
        span_pairing_abandon_left(spans, span, now_ns);
        newly_stuck |= check_span(spans, span, now_ns);
        if (span->window != now_ns / RECENT_WINDOW_NS)
            kept_calls_start_window(span->slowest);
        span->window = now_ns / RECENT_WINDOW_NS;
    }
    return newly_stuck;
}

void event_spans_reset_recent(struct event_spans *spans)
{
    vec_each(span, &spans->all)
        for (int i = 0; i < KEPT_WINDOWS; i++)
            kept_calls_start_window((*span)->slowest);
}

void event_spans_collect(struct event_spans *spans, struct snapshot *snapshot, int64_t now_ns)
{
    span_report_all(spans, snapshot, now_ns);
}
