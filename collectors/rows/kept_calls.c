#include "collectors/rows/kept_calls.h"

#include "base/vec.h"
#include "bpf/shared.h"

#include <string.h>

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

struct kept_calls {
    struct ranking slowest;              /* or an event's tail */
    struct ranking recent[KEPT_WINDOWS]; /* the present window first */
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

struct kept_calls *kept_calls_create(bool is_event)
{
    size_t room = is_event ? KEPT_SAMPLES : SLOWEST_KEPT;
    size_t window_room = is_event ? 0 : PD_RECENT;
    struct kept_calls *lists =
        xcalloc(1, sizeof *lists + (room + KEPT_WINDOWS * window_room) * sizeof(struct kept));
    lists->slowest = (struct ranking){lists->places, 0, room};
    for (size_t i = 0; i < KEPT_WINDOWS; i++)
        lists->recent[i] = (struct ranking){lists->places + room + i * window_room, 0, window_room};
    return lists;
}

static void unpublish(struct kept_calls *lists)
{
    arena_release(lists->published);
    lists->published = NULL;
}

void kept_calls_destroy(struct kept_calls *lists)
{
    if (!lists)
        return;
    ranking_clear(&lists->slowest);
    for (size_t i = 0; i < KEPT_WINDOWS; i++)
        ranking_clear(&lists->recent[i]);
    unpublish(lists);
    free(lists);
}

bool kept_calls_take(const struct kept_calls *lists, int64_t rank)
{
    return ranking_takes(&lists->slowest, rank) || ranking_takes(&lists->recent[0], rank);
}

void kept_calls_keep(struct kept_calls *lists, struct arena *arena, const void *item, int64_t rank)
{
    struct kept kept = {arena, item, rank};
    /* Each ranking holds a reference. */
    arena_retain(arena);
    arena_release(ranking_insert(&lists->slowest, kept));
    arena_release(ranking_insert(&lists->recent[0], kept));
    unpublish(lists);
}

void kept_calls_start_window(struct kept_calls *lists)
{
    struct ranking *recent = lists->recent;
    struct ranking oldest = recent[KEPT_WINDOWS - 1];
    ranking_clear(&oldest);
    memmove(recent + 1, recent, (KEPT_WINDOWS - 1) * sizeof *recent);
    recent[0] = oldest;
    unpublish(lists);
}

int64_t kept_calls_least_recent_ns(const struct kept_calls *lists)
{
    const struct ranking *last = &lists->recent[0];
    return last->count == PD_RECENT ? last->items[PD_RECENT - 1].duration_ns : 0;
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

static void publish(struct kept_calls *lists, struct arena *arena)
{
    if (!lists->published) {
        lists->published = arena_create();
        struct kept places[SLOWEST_KEPT];
        struct ranking recent = {places, 0, SLOWEST_KEPT};
        for (size_t i = 0; i < KEPT_WINDOWS; i++)
            vec_each(kept, &lists->recent[i])
                ranking_insert(&recent, *kept);
        lists->published_slowest = publish_ranking(lists->published, &lists->slowest);
        lists->published_recent = publish_ranking(lists->published, &recent);
        lists->published_recent_count = recent.count;
    }
    arena_keep(arena, lists->published);
}

void kept_calls_collect_row(struct kept_calls *lists, struct arena *arena, struct row *row)
{
    publish(lists, arena);
    row->slowest.items = (const struct slow_call *const *)lists->published_slowest;
    row->slowest.count = lists->slowest.count;
    row->recent.items = (const struct slow_call *const *)lists->published_recent;
    row->recent.count = lists->published_recent_count;
}

void kept_calls_collect_event(struct kept_calls *lists, struct arena *arena, struct event *event)
{
    publish(lists, arena);
    event->recent.items = (const struct event_sample *const *)lists->published_slowest;
    event->recent.count = lists->slowest.count;
}
