#include "collectors/runtimes/dotnet/span_report.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/activities.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"

/* One snapshot may spend this on looking at threads. */
#define LOOKING_NS (50 * NS_PER_MS)

enum {
    MOST_LISTED = 1000
};

struct open_list VEC_OF(const struct open_span *);

const char *span_category(const struct event_span *span)
{
    if (span->settings.category)
        return span->settings.category;
    return span->source ? span->source->provider.name : "";
}

int64_t span_limit_ns(const struct event_spans *spans, const struct event_span *span)
{
    int64_t own_ns = span->settings.stuck_after_ns;
    return own_ns ? own_ns : spans->handles->stuck_after_ns;
}

const struct slow_call *span_slow_call(const struct open_span *open, int64_t duration_ns,
                                       struct target *target, struct arena *arena)
{
    const struct occurrence *first = open->first;
    struct slow_call *call = arena_new(arena, struct slow_call, 1);
    *call = (struct slow_call){
        .duration_ns = duration_ns,
        .started_at_ns = first->at_ns + target->wall_offset_ns,
        .pid = first->pid,
        .tid = first->tid,
        .thread = arena_strdup(arena, threads_name(target, first->tid)),
        .fields = occurrence_fields(first, arena),
        .stack = occurrence_stack(first, target, arena),
        .time = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
        .stopped_ns =
            stops_between(target->stops, first->pid, first->at_ns, first->at_ns + duration_ns),
    };
    return call;
}

static void report_steps(const struct event_span *span, struct arena *arena, struct row *row)
{
    struct step *steps = arena_new(arena, struct step, (size_t)span->last_index);
    for (int i = 0; i < span->last_index; i++)
        steps[i] = (struct step){span->steps[i].name, tally_figures(&span->steps[i].tally, arena),
                                 span->steps[i].since_start_ns};
    row->steps.items = steps;
    row->steps.count = (size_t)span->last_index;
}

static const char *note_of(const struct event_span *span, const struct figures *figures,
                           struct arena *arena)
{
    if (!figures->calls && !span->filtered)
        return "its first point has not been reached";
    if (figures->completed && span->settings.by && !span->splitter.values && span->settings.probe)
        return arena_printf(arena, "it is not split: its events have no field '%s'",
                            span->settings.by);
    return NULL;
}

static struct row row_of(const struct event_spans *spans, struct event_span *span,
                         struct arena *arena)
{
    const struct figures completed = tally_figures(&span->tally, arena);
    struct figures figures = completed;
    struct row row = {
        .id = span->id,
        .name = span->rule.name,
        .symbol = span->rule.name,
        .module = span->source->provider.name,
        .category = span_category(span),
        .found = {.min_ns = UNKNOWN, .max_ns = UNKNOWN},
        .floor_ns = UNKNOWN,
        .nested_ns = UNKNOWN,
        .cost_ns = UNKNOWN,
        .stuck_after_ns = span_limit_ns(spans, span) > 0 ? span_limit_ns(spans, span) : UNKNOWN,
        .by_field = splitter_name(&span->splitter, &span->settings, arena),
        .where = span->settings.where ? span->settings.where->text : NULL,
        .filtered = span->filtered,
    };
    figures.in_flight = span->open_count;
    figures.abandoned = span->abandoned;
    figures.untimed = span->untimed;
    struct splits by = splitter_list(&span->splitter, &completed, &row.by_error_ns, arena);
    figures.calls += figures.in_flight + figures.abandoned + figures.untimed;
    row.figures = figures;
    row.by.items = by.items;
    row.by.count = by.count;
    struct coverage coverage = source_cover(span->source, &span->coverage, figures.calls,
                                            note_of(span, &figures, arena), arena);
    COVER(&row, coverage);
    report_steps(span, arena, &row);
    kept_calls_collect_row(span->slowest, arena, &row);
    return row;
}

static void look_at_thread(struct target *target, struct arena *arena, struct open_call *call)
{
    const struct process *process = processes_get(target, call->pid);
    struct thread_view view;
    if (!process || !process->space ||
        !inspect_thread(target->inspector, process->space, call->pid, call->tid, NULL, &view))
        return;
    const struct frame **frames = arena_new(arena, const struct frame *, view.frame_count);
    for (size_t i = 0; i < view.frame_count; i++)
        frames[i] = unwinder_describe(target->unwinder, process->space, view.frames[i].pc, i > 0);
    call->state = view.state;
    call->stack = (struct stack){frames, view.frame_count};
}

/* An activity is wherever a thread works for it now. While it awaits something, none does. */
static struct open_call describe(struct event_spans *spans, const struct open_span *open,
                                 struct arena *arena, int64_t now_ns, bool may_look)
{
    struct target *target = spans->handles->target;
    const struct occurrence *first = open->first;
    struct open_call call = {
        .id = open->serial,
        .row_id = open->span->id,
        .function = open->span->rule.name,
        .age_ns = MAX(now_ns - first->at_ns, 0),
        .stopped_ns = stops_between(target->stops, first->pid, first->at_ns, now_ns),
        .stuck = open->stuck,
        .pid = first->pid,
        .tid = first->tid,
        .fields = occurrence_fields(first, arena),
    };
    pid_t worker = open->on_thread ? first->tid : -1;
    if (may_look && !open->on_thread)
        worker = activities_find(spans->activities, first->pid, first->activity_id);
    if (!worker)
        call.state = "suspended";
    call.tid = worker > 0 ? worker : call.tid;
    if (may_look && worker > 0)
        look_at_thread(target, arena, &call);
    call.thread = arena_strdup(arena, threads_name(target, call.tid));
    return call;
}

static int compare_for_listing(const void *a, const void *b)
{
    const struct open_span *left = *(const struct open_span *const *)a;
    const struct open_span *right = *(const struct open_span *const *)b;
    return left->stuck != right->stuck ? COMPARE(right->stuck, left->stuck)
                                       : COMPARE(left->serial, right->serial);
}

static void report_open(struct event_spans *spans, struct arena *arena, struct snapshot *more,
                        int64_t now_ns)
{
    struct open_list list = {0};
    vec_each(span, &spans->all) {
        const struct open_span *open = TAILQ_FIRST(&(*span)->open);
        for (int i = 0; open && i < MOST_LISTED; i++, open = TAILQ_NEXT(open, links))
            vec_push(&list, open);
    }
    vec_sort(&list, compare_for_listing);
    if (list.count >= MOST_LISTED)
        journal_note(&spans->handles->target->journal, "only the %d oldest open spans are listed",
                     MOST_LISTED);
    struct open_call *calls = arena_new(arena, struct open_call, MIN(list.count, MOST_LISTED));
    more->open_calls.items = calls;
    more->open_calls.count = MIN(list.count, MOST_LISTED);
    activities_forget(spans->activities);
    int64_t until_ns = INT64_MAX;
    for (size_t i = 0; i < more->open_calls.count; i++) {
        /* Events are late, so a span that seems young may well be over. */
        const struct open_span *open = list.items[i];
        bool is_old = now_ns - open->first->at_ns >= clock_monotonic_ns() - now_ns;
        calls[i] = describe(spans, open, arena, now_ns,
                            (is_old || open->stuck) && clock_monotonic_ns() < until_ns);
        /* The first look may load what the others then use. */
        until_ns = i ? until_ns : clock_monotonic_ns() + LOOKING_NS;
    }
    vec_finish(&list);
}

void span_report_all(struct event_spans *spans, struct snapshot *snapshot, int64_t now_ns)
{
    struct row *rows = arena_new(snapshot->arena, struct row, spans->all.count);
    struct snapshot more = {.spans.items = rows};
    vec_each(span, &spans->all)
        if ((*span)->source)
            rows[more.spans.count++] = row_of(spans, *span, snapshot->arena);
    report_open(spans, snapshot->arena, &more, now_ns);
    monitor_append(snapshot, &more);
    snapshot->lost[LOST_OPEN_CALLS] += spans->lost;
}
