#include "collectors/calls/slow_calls.h"

#include "base/clock.h"
#include "collectors/calls/record_decode.h"
#include "collectors/maps/figures.h"
#include "collectors/rows/field_specs.h"
#include "collectors/rows/kept_calls.h"

_Static_assert((int)SLOWEST_KEPT == (int)PD_SLOWEST, "the kernel sends what makes the list");

enum {
    MANY_ROWS = 500,
};

#define WINDOW_NS (20 * NS_PER_S)
#define TAIL_REFILL_NS (250 * NS_PER_MS)

struct row_calls {
    struct kept_calls *lists; /* NULL until it has something to keep */
    int64_t window;           /* the number of its present window of recent calls */
    uint32_t found_figures;   /* of the calls that the watcher has found; 0 until there is one */
};

struct slow_call_lists {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct explainer *explainer;
    struct table by_row;
    int64_t due_ns;
};

static struct row_calls *state_of(struct slow_call_lists *slow_calls, const struct live_row *row)
{
    return table_get_or_add(&slow_calls->by_row, row->id, sizeof(struct row_calls));
}

struct slow_call_lists *slow_calls_create(struct live_rows *live_rows, struct explainer *explainer)
{
    struct slow_call_lists *slow_calls = xcalloc(1, sizeof *slow_calls);
    *slow_calls = (struct slow_call_lists){.live_rows = live_rows,
                                           .target = live_rows->target,
                                           .maps = live_rows->maps,
                                           .explainer = explainer};
    return slow_calls;
}

void slow_calls_destroy(struct slow_call_lists *slow_calls)
{
    table_each(entry, &slow_calls->by_row)
        kept_calls_destroy(((struct row_calls *)entry->value)->lists);
    table_finish_freeing(&slow_calls->by_row);
    free(slow_calls);
}

/* Whether enough slower calls to fill both lists have been sent after it. */
static bool is_overtaken(const struct live_row *live, const struct pd_evidence *sent)
{
    return sent->record.total_ns < SHARED_LOAD(live->kernel->slowest_floor_ns) &&
           sent->record.total_ns < SHARED_LOAD(live->kernel->recent_floor_ns);
}

void slow_calls_keep(struct slow_call_lists *slow_calls, struct live_row *live, struct arena *arena,
                     const struct slow_call *call)
{
    if (!state_of(slow_calls, live)->lists)
        state_of(slow_calls, live)->lists = kept_calls_create(false);
    kept_calls_keep(state_of(slow_calls, live)->lists, arena, call, call->duration_ns);
}

void slow_calls_count_found(struct slow_call_lists *slow_calls, const struct live_row *live,
                            int64_t duration_ns)
{
    struct row_calls *state = state_of(slow_calls, live);
    if (!state->found_figures)
        state->found_figures = maps_add_figures(slow_calls->maps, 1);
    if (!state->found_figures)
        return;
    struct pd_figures *sums = mapped_at(&slow_calls->maps->figures, state->found_figures);
    SHARED_ADD(sums->calls, 1);
    figures_record(slow_calls->maps, state->found_figures, duration_ns, 0);
}

void slow_calls_on_record(struct slow_call_lists *slow_calls, const void *data, size_t size)
{
    const struct pd_evidence *sent = data;
    struct live_row *live =
        size >= sizeof *sent ? live_rows_get(slow_calls->live_rows, sent->record.row) : NULL;
    if (!live)
        return;
    bool is_event = live->kind == ROW_EVENT;
    if (!state_of(slow_calls, live)->lists)
        state_of(slow_calls, live)->lists = kept_calls_create(is_event);
    struct kept_calls *lists = state_of(slow_calls, live)->lists;
    if (!is_event && is_overtaken(live, sent))
        return;
    /* Samples rank by their time, which puts the newest first. */
    int64_t rank = (int64_t)(is_event ? sent->record.start_ns : sent->record.total_ns);
    if (!kept_calls_take(lists, rank))
        return;
    struct arena *arena = arena_create();
    const void *item =
        is_event
            ? (const void *)record_decode_event(slow_calls->live_rows, arena, live, sent)
            : record_decode_call(slow_calls->live_rows, slow_calls->explainer, arena, live, sent);
    kept_calls_keep(lists, arena, item, rank);
}

/* The kernel sends only what is above `floor_ns` in the new window. */
static void start_window(struct slow_call_lists *slow_calls, struct live_row *live,
                         uint64_t floor_ns)
{
    kept_calls_start_window(state_of(slow_calls, live)->lists);
    for (size_t i = 0; i < PD_RECENT; i++)
        SHARED_STORE(live->kernel->recent_ns[i], floor_ns);
    SHARED_STORE(live->kernel->recent_floor_ns, floor_ns);
}

void slow_calls_reset_recent(struct slow_call_lists *slow_calls)
{
    vec_each(live, &slow_calls->live_rows->all)
        for (size_t i = 0; state_of(slow_calls, *live)->lists && i < KEPT_WINDOWS; i++)
            start_window(slow_calls, *live, 0);
}

void slow_calls_maintain(struct slow_call_lists *slow_calls, int64_t now_ns)
{
    if (now_ns < slow_calls->due_ns)
        return;
    slow_calls->due_ns = now_ns + TAIL_REFILL_NS;
    /* Each window costs every busy row some stacks to unwind, so many rows get longer ones. */
    int64_t window_ns = WINDOW_NS * (slow_calls->live_rows->all.count < MANY_ROWS ? 1 : 4);
    vec_each(each, &slow_calls->live_rows->all) {
        struct live_row *live = *each;
        if (live->kind == ROW_EVENT) {
            SHARED_STORE(live->kernel->tail_budget, live->hidden ? 0 : fields_tail_budget(live));
            continue;
        }
        /* Rows take turns, so that their first records of a window do not all come at once. */
        int64_t window =
            (now_ns - slow_calls->target->started_ns + live->id % 64 * window_ns / 128) / window_ns;
        if (state_of(slow_calls, live)->lists && window != state_of(slow_calls, live)->window) {
            /* Starting from nothing would send dozens of ordinary calls before the list settles. */
            int64_t least_ns = kept_calls_least_recent_ns(state_of(slow_calls, live)->lists);
            start_window(slow_calls, live, (uint64_t)least_ns / 2);
        }
        state_of(slow_calls, live)->window = window;
    }
}

void slow_calls_collect_row(struct slow_call_lists *slow_calls, struct live_row *live,
                            struct arena *arena, struct row *row)
{
    row->found =
        figures_read(slow_calls->maps, arena, state_of(slow_calls, live)->found_figures, 0);
    struct kept_calls *lists = state_of(slow_calls, live)->lists;
    if (lists)
        kept_calls_collect_row(lists, arena, row);
}

void slow_calls_collect_event(struct slow_call_lists *slow_calls, struct live_row *live,
                              struct arena *arena, struct event *event)
{
    struct kept_calls *lists = state_of(slow_calls, live)->lists;
    if (lists)
        kept_calls_collect_event(lists, arena, event);
}
