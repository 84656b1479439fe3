#include "collectors/calls/slow_calls.h"

#include "base/clock.h"
#include "collectors/attach/fields.h"
#include "collectors/calls/record_decode.h"
#include "collectors/session/engine.h"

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

struct evidence {
    struct ranking slowest;                /* or an event's tail */
    struct ranking recent[RECENT_WINDOWS]; /* the present window first */
    /* The lists as snapshots share them, until something changes. */
    struct arena *published;
    const void **published_slowest, **published_recent;
    size_t published_recent_count;
    struct kept places[]; /* of all its rankings */
};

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

static struct evidence *evidence_create(bool is_event)
{
    size_t room = is_event ? TAIL_SAMPLES : SLOWEST_KEPT;
    size_t window_room = is_event ? 0 : PD_RECENT;
    struct evidence *evidence =
        xcalloc(1, sizeof *evidence + (room + RECENT_WINDOWS * window_room) * sizeof(struct kept));
    evidence->slowest = (struct ranking){evidence->places, 0, room};
    for (size_t i = 0; i < RECENT_WINDOWS; i++)
        evidence->recent[i] =
            (struct ranking){evidence->places + room + i * window_room, 0, window_room};
    return evidence;
}

static void unpublish(struct evidence *evidence)
{
    arena_release(evidence->published);
    evidence->published = NULL;
}

void evidence_destroy(struct evidence *evidence)
{
    if (!evidence)
        return;
    ranking_clear(&evidence->slowest);
    for (size_t i = 0; i < RECENT_WINDOWS; i++)
        ranking_clear(&evidence->recent[i]);
    unpublish(evidence);
    free(evidence);
}

/* Whether enough slower calls to fill both lists have been sent after it. */
static bool is_overtaken(const struct live_row *live, const struct pd_evidence *sent)
{
    return sent->record.total_ns < SHARED_LOAD(live->kernel->slowest_floor_ns) &&
           sent->record.total_ns < SHARED_LOAD(live->kernel->recent_floor_ns);
}

static void keep(struct evidence *evidence, struct kept kept)
{
    /* Each ranking holds a reference. */
    arena_retain(kept.arena);
    arena_release(ranking_insert(&evidence->slowest, kept));
    arena_release(ranking_insert(&evidence->recent[0], kept));
    unpublish(evidence);
}

void slow_calls_keep(struct live_row *live, struct arena *arena, const struct slow_call *call)
{
    if (!live->evidence)
        live->evidence = evidence_create(false);
    keep(live->evidence, (struct kept){arena, call, call->duration_ns});
}

void slow_calls_on_record(struct engine *engine, const void *data, size_t size)
{
    const struct pd_evidence *sent = data;
    struct live_row *live = size >= sizeof *sent ? live_rows_get(engine, sent->record.row) : NULL;
    if (!live)
        return;
    bool is_event = live->kind == ROW_EVENT;
    if (!live->evidence)
        live->evidence = evidence_create(is_event);
    struct evidence *evidence = live->evidence;
    if (!is_event && is_overtaken(live, sent))
        return;
    /* Samples rank by their time, which puts the newest first. */
    struct kept kept = {.duration_ns =
                            (int64_t)(is_event ? sent->record.start_ns : sent->record.total_ns)};
    if (!ranking_takes(&evidence->slowest, kept.duration_ns) &&
        !ranking_takes(&evidence->recent[0], kept.duration_ns))
        return;
    kept.arena = arena_create();
    kept.item = is_event ? (const void *)record_decode_event(engine, kept.arena, live, sent)
                         : record_decode_call(engine, kept.arena, live, sent);
    keep(evidence, kept);
}

/* The kernel sends only what is above `floor_ns` in the new window. */
static void start_window(struct live_row *live, uint64_t floor_ns)
{
    struct ranking *recent = live->evidence->recent;
    struct ranking oldest = recent[RECENT_WINDOWS - 1];
    ranking_clear(&oldest);
    memmove(recent + 1, recent, (RECENT_WINDOWS - 1) * sizeof *recent);
    recent[0] = oldest;
    unpublish(live->evidence);
    for (size_t i = 0; i < PD_RECENT; i++)
        SHARED_STORE(live->kernel->recent_ns[i], floor_ns);
    SHARED_STORE(live->kernel->recent_floor_ns, floor_ns);
}

void slow_calls_reset_recent(struct engine *engine)
{
    vec_each(live, &engine->live_rows.all)
        for (size_t i = 0; (*live)->evidence && i < RECENT_WINDOWS; i++)
            start_window(*live, 0);
}

void slow_calls_maintain(struct engine *engine, int64_t now_ns)
{
    if (now_ns < engine->evidence_due_ns)
        return;
    engine->evidence_due_ns = now_ns + TAIL_REFILL_NS;
    /* Each window costs every busy row some stacks to unwind, so many rows get longer ones. */
    int64_t window_ns = WINDOW_NS * (engine->live_rows.all.count < MANY_ROWS ? 1 : 4);
    vec_each(each, &engine->live_rows.all) {
        struct live_row *live = *each;
        if (live->kind == ROW_EVENT) {
            SHARED_STORE(live->kernel->tail_budget, live->hidden ? 0 : fields_tail_budget(live));
            continue;
        }
        /* Rows take turns, so that their first records of a window do not all come at once. */
        int64_t window =
            (now_ns - engine->started_ns + live->id % 64 * window_ns / 128) / window_ns;
        if (live->evidence && window != live->window) {
            /* Starting from nothing would send dozens of ordinary calls before the list settles. */
            const struct ranking *last = &live->evidence->recent[0];
            int64_t least_ns =
                last->count == PD_RECENT ? last->items[PD_RECENT - 1].duration_ns : 0;
            start_window(live, (uint64_t)least_ns / 2);
        }
        live->window = window;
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

static void publish(struct evidence *evidence, struct arena *arena)
{
    if (!evidence->published) {
        evidence->published = arena_create();
        struct kept places[SLOWEST_KEPT];
        struct ranking recent = {places, 0, SLOWEST_KEPT};
        for (size_t i = 0; i < RECENT_WINDOWS; i++)
            vec_each(kept, &evidence->recent[i])
                ranking_insert(&recent, *kept);
        evidence->published_slowest = publish_ranking(evidence->published, &evidence->slowest);
        evidence->published_recent = publish_ranking(evidence->published, &recent);
        evidence->published_recent_count = recent.count;
    }
    arena_keep(arena, evidence->published);
}

void slow_calls_collect_row(struct live_row *live, struct arena *arena, struct row *row)
{
    struct evidence *evidence = live->evidence;
    if (!evidence)
        return;
    publish(evidence, arena);
    row->slowest.items = (const struct slow_call *const *)evidence->published_slowest;
    row->slowest.count = evidence->slowest.count;
    row->recent.items = (const struct slow_call *const *)evidence->published_recent;
    row->recent.count = evidence->published_recent_count;
}

void slow_calls_collect_event(struct live_row *live, struct arena *arena, struct event *event)
{
    struct evidence *evidence = live->evidence;
    if (!evidence)
        return;
    publish(evidence, arena);
    event->recent.items = (const struct event_sample *const *)evidence->published_slowest;
    event->recent.count = evidence->slowest.count;
}
