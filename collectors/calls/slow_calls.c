#include "collectors/calls/slow_calls.h"

#include "base/clock.h"
#include "collectors/calls/record_decode.h"
#include "collectors/maps/figures.h"
#include "collectors/rows/field_specs.h"

#include <string.h>

_Static_assert((int)SLOWEST_KEPT == (int)PD_SLOWEST, "the kernel sends what makes the list");

enum {
    RECENT_WINDOWS = 4,
    MANY_ROWS = 500,
    TAIL_SAMPLES = 32,
};

#define WINDOW_NS (20 * NS_PER_S)
#define TAIL_REFILL_NS (250 * NS_PER_MS)

/* A slow call or an event sample, in an arena of its own. */
struct kept {
    struct arena *arena;
    const void *item;
    int64_t duration_ns;
};

/* Longest or newest first. */
struct ranking {
    struct kept *items;
    size_t count, room;
};

struct row_lists {
    struct ranking slowest;                /* or an event's tail */
    struct ranking recent[RECENT_WINDOWS]; /* the present window first */
    /* The lists as snapshots share them, until something changes. */
    struct arena *published;
    const void **published_slowest, **published_recent;
    size_t published_recent_count;
    struct kept places[]; /* of all its rankings */
};

struct row_calls {
    struct row_lists *lists; /* NULL until it has something to keep */
    int64_t window;          /* the number of its present window of recent calls */
    uint32_t found_figures;  /* of the calls that the watcher has found; 0 until there is one */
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

static void ranking_clear(struct ranking *ranking)
{
    vec_each(kept, ranking)
        arena_release(kept->arena);
    ranking->count = 0;
}

static bool ranking_takes(const struct ranking *ranking, int64_t duration_ns)
{
    return ranking->count < ranking->room ||
           (ranking->room && duration_ns > ranking->items[ranking->room - 1].duration_ns);
}

/* Returns the arena of the item that has no place now, which may be the new one, or NULL. */
static struct arena *ranking_insert(struct ranking *ranking, struct kept kept)
{
    if (!ranking_takes(ranking, kept.duration_ns))
        return kept.arena;
    struct arena *dropped =
        ranking->count == ranking->room ? ranking->items[--ranking->count].arena : NULL;
    size_t place = ranking->count++;
    for (; place && ranking->items[place - 1].duration_ns < kept.duration_ns; place--)
        ranking->items[place] = ranking->items[place - 1];
    ranking->items[place] = kept;
    return dropped;
}

static struct row_lists *lists_create(bool is_event)
{
    size_t room = is_event ? TAIL_SAMPLES : SLOWEST_KEPT;
    size_t window_room = is_event ? 0 : PD_RECENT;
    struct row_lists *lists =
        xcalloc(1, sizeof *lists + (room + RECENT_WINDOWS * window_room) * sizeof(struct kept));
    lists->slowest = (struct ranking){lists->places, 0, room};
    for (size_t i = 0; i < RECENT_WINDOWS; i++)
        lists->recent[i] = (struct ranking){lists->places + room + i * window_room, 0, window_room};
    return lists;
}

static void unpublish(struct row_lists *lists)
{
    arena_release(lists->published);
    lists->published = NULL;
}

static void lists_destroy(struct row_lists *lists)
{
    if (!lists)
        return;
    ranking_clear(&lists->slowest);
    for (size_t i = 0; i < RECENT_WINDOWS; i++)
        ranking_clear(&lists->recent[i]);
    unpublish(lists);
    free(lists);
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
        lists_destroy(((struct row_calls *)entry->value)->lists);
    table_finish_freeing(&slow_calls->by_row);
    free(slow_calls);
}

/* Whether enough slower calls to fill both lists have been sent after it. */
static bool is_overtaken(const struct live_row *live, const struct pd_evidence *sent)
{
    return sent->record.total_ns < SHARED_LOAD(live->kernel->slowest_floor_ns) &&
           sent->record.total_ns < SHARED_LOAD(live->kernel->recent_floor_ns);
}

static void keep(struct row_lists *lists, struct kept kept)
{
    /* Each ranking holds a reference. */
    arena_retain(kept.arena);
    arena_release(ranking_insert(&lists->slowest, kept));
    arena_release(ranking_insert(&lists->recent[0], kept));
    unpublish(lists);
}

void slow_calls_keep(struct slow_call_lists *slow_calls, struct live_row *live, struct arena *arena,
                     const struct slow_call *call)
{
    if (!state_of(slow_calls, live)->lists)
        state_of(slow_calls, live)->lists = lists_create(false);
    keep(state_of(slow_calls, live)->lists, (struct kept){arena, call, call->duration_ns});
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
        state_of(slow_calls, live)->lists = lists_create(is_event);
    struct row_lists *lists = state_of(slow_calls, live)->lists;
    if (!is_event && is_overtaken(live, sent))
        return;
    /* Samples rank by their time, which puts the newest first. */
    struct kept kept = {.duration_ns =
                            (int64_t)(is_event ? sent->record.start_ns : sent->record.total_ns)};
    if (!ranking_takes(&lists->slowest, kept.duration_ns) &&
        !ranking_takes(&lists->recent[0], kept.duration_ns))
        return;
    kept.arena = arena_create();
    kept.item =
        is_event ? (const void *)record_decode_event(slow_calls->live_rows, kept.arena, live, sent)
                 : record_decode_call(slow_calls->live_rows, slow_calls->explainer, kept.arena,
                                      live, sent);
    keep(lists, kept);
}

/* The kernel sends only what is above `floor_ns` in the new window. */
static void start_window(struct slow_call_lists *slow_calls, struct live_row *live,
                         uint64_t floor_ns)
{
    struct ranking *recent = state_of(slow_calls, live)->lists->recent;
    struct ranking oldest = recent[RECENT_WINDOWS - 1];
    ranking_clear(&oldest);
    memmove(recent + 1, recent, (RECENT_WINDOWS - 1) * sizeof *recent);
    recent[0] = oldest;
    unpublish(state_of(slow_calls, live)->lists);
    for (size_t i = 0; i < PD_RECENT; i++)
        SHARED_STORE(live->kernel->recent_ns[i], floor_ns);
    SHARED_STORE(live->kernel->recent_floor_ns, floor_ns);
}

void slow_calls_reset_recent(struct slow_call_lists *slow_calls)
{
    vec_each(live, &slow_calls->live_rows->all)
        for (size_t i = 0; state_of(slow_calls, *live)->lists && i < RECENT_WINDOWS; i++)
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
            const struct ranking *last = &state_of(slow_calls, live)->lists->recent[0];
            int64_t least_ns =
                last->count == PD_RECENT ? last->items[PD_RECENT - 1].duration_ns : 0;
            start_window(slow_calls, live, (uint64_t)least_ns / 2);
        }
        state_of(slow_calls, live)->window = window;
    }
}

static const void **publish_ranking(struct arena *arena, const struct ranking *ranking)
{
    const void **items = arena_new(arena, const void *, ranking->count);
    for (size_t i = 0; i < ranking->count; i++) {
        items[i] = ranking->items[i].item;
        arena_keep(arena, ranking->items[i].arena);
    }
    return items;
}

static void publish(struct row_lists *lists, struct arena *arena)
{
    if (!lists->published) {
        lists->published = arena_create();
        struct kept places[SLOWEST_KEPT];
        struct ranking recent = {places, 0, SLOWEST_KEPT};
        for (size_t i = 0; i < RECENT_WINDOWS; i++)
            vec_each(kept, &lists->recent[i])
                ranking_insert(&recent, *kept);
        lists->published_slowest = publish_ranking(lists->published, &lists->slowest);
        lists->published_recent = publish_ranking(lists->published, &recent);
        lists->published_recent_count = recent.count;
    }
    arena_keep(arena, lists->published);
}

void slow_calls_collect_row(struct slow_call_lists *slow_calls, struct live_row *live,
                            struct arena *arena, struct row *row)
{
    row->found =
        figures_read(slow_calls->maps, arena, state_of(slow_calls, live)->found_figures, 0);
    struct row_lists *lists = state_of(slow_calls, live)->lists;
    if (!lists)
        return;
    publish(lists, arena);
    row->slowest.items = (const struct slow_call *const *)lists->published_slowest;
    row->slowest.count = lists->slowest.count;
    row->recent.items = (const struct slow_call *const *)lists->published_recent;
    row->recent.count = lists->published_recent_count;
}

void slow_calls_collect_event(struct slow_call_lists *slow_calls, struct live_row *live,
                              struct arena *arena, struct event *event)
{
    struct row_lists *lists = state_of(slow_calls, live)->lists;
    if (!lists)
        return;
    publish(lists, arena);
    event->recent.items = (const struct event_sample *const *)lists->published_slowest;
    event->recent.count = lists->slowest.count;
}
