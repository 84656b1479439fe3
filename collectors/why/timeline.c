#include "collectors/why/timeline.h"

#include "base/clock.h"

#include <string.h>

enum {
    MOST_BYTES = 2 << 20,
    MOST_OF_ONE = 512,
    AGE_OVER_SPAN = 8, /* of a sum */
    NEARBY_CODE_BITS = 6,
};

/* By then a call that has ended has been explained. */
#define ENDED_CALL_KEPT_NS NS_PER_S

static size_t text_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static size_t episode_bytes(const struct episode *episode)
{
    return sizeof *episode +
           (episode->stack.count + episode->waker.stack.count) * sizeof(uint64_t) +
           text_bytes(episode->object) + text_bytes(episode->waker.name);
}

static void *append(char **end, const void *bytes, size_t size)
{
    if (!size)
        return NULL;
    *end += size;
    return memcpy(*end - size, bytes, size);
}

struct episode *episode_copy(const struct episode *episode)
{
    char *end = xrealloc(NULL, episode_bytes(episode), 1);
    struct episode *copy = append(&end, episode, sizeof *episode);
    copy->stack.items = append(&end, episode->stack.items, episode->stack.count * sizeof(uint64_t));
    copy->waker.stack.items =
        append(&end, episode->waker.stack.items, episode->waker.stack.count * sizeof(uint64_t));
    copy->object = append(&end, episode->object, text_bytes(episode->object));
    copy->waker.name = append(&end, episode->waker.name, text_bytes(episode->waker.name));
    return copy;
}

int64_t episode_share_ns(const struct episode *episode, int64_t from_ns, int64_t to_ns)
{
    if (episode->weight_ns > episode->length_ns)
        return episode->end_ns > from_ns && episode->end_ns <= to_ns
                   ? MIN(episode->weight_ns, episode->end_ns - from_ns)
                   : 0;
    int64_t overlap_ns =
        MIN(episode->end_ns, to_ns) - MAX(episode->end_ns - episode->length_ns, from_ns);
    if (overlap_ns <= 0)
        return 0;
    return (int64_t)((double)episode->weight_ns / (double)episode->length_ns * (double)overlap_ns);
}

uint64_t timeline_key(uint32_t exec_id, pid_t tid, uint64_t fiber)
{
    return hash_number(hash_number(0, exec_id), fiber ? fiber : (uint64_t)tid);
}

static void drop(struct timeline *timeline, struct episode *episode)
{
    timeline->bytes -= episode_bytes(episode);
    free(episode);
}

void timeline_finish(struct timeline *timeline)
{
    table_each(entry, &timeline->by_key) {
        struct episodes *episodes = entry->value;
        vec_each(episode, episodes)
            drop(timeline, *episode);
        vec_finish(episodes);
    }
    table_finish_freeing(&timeline->by_key);
}

/* The same for episodes that can be added up. */
static uint64_t likeness_of(const struct episode *episode)
{
    uint64_t hash = hash_number(episode->state, (uint64_t)episode->call_start_ns);
    for (size_t i = 0; i < episode->stack.count; i++)
        hash = hash_number(hash, episode->stack.items[i] >> (i ? 0 : NEARBY_CODE_BITS));
    vec_each(address, &episode->waker.stack)
        hash = hash_number(hash, *address);
    hash = hash_number(hash_number(hash, episode->lock), (uintptr_t)episode->reason);
    hash = hash_number(hash_number(hash, (uint64_t)episode->waker.tid), episode->waker.fiber);
    hash = hash_text(hash, episode->waker.name ? episode->waker.name : "");
    return hash_text(hash, episode->object ? episode->object : "");
}

struct ranked {
    struct episode *episode;
    struct episodes *owner;
    uint64_t likeness;
    double worth;
};

struct ranking VEC_OF(struct ranked);

static int alike_together(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->likeness != b->likeness ? COMPARE(a->likeness, b->likeness)
                                      : COMPARE(a->episode->end_ns, b->episode->end_ns);
}

static int worthiest_first(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)right)->worth, ((const struct ranked *)left)->worth);
}

/* False if the sum would blur when they took place. */
static bool add_up(struct episode *sum, const struct episode *later, int64_t now_ns)
{
    int64_t span_ns = later->end_ns - sum->end_ns + MAX(sum->length_ns, sum->weight_ns);
    if (span_ns > (now_ns - later->end_ns) / AGE_OVER_SPAN)
        return false;
    sum->weight_ns += later->weight_ns;
    sum->length_ns = MAX(span_ns, sum->weight_ns + 1);
    sum->end_ns = later->end_ns;
    return true;
}

/* Moves what is still of use of one thread's episodes to `kept`. */
static void condense(struct timeline *timeline, struct episodes *episodes, int64_t now_ns,
                     struct ranking *kept)
{
    struct ranking all = {0};
    int64_t latest_call_ns = 0;
    vec_each(episode, episodes) {
        latest_call_ns = MAX(latest_call_ns, (*episode)->call_start_ns);
        vec_push(&all, (struct ranked){*episode, episodes, .likeness = likeness_of(*episode)});
    }
    episodes->count = 0;
    vec_sort(&all, alike_together);
    size_t first = kept->count;
    vec_each(each, &all) {
        struct episode *episode = each->episode;
        const struct ranked *last = kept->count > first ? &kept->items[kept->count - 1] : NULL;
        bool is_over = episode->call_start_ns && episode->call_start_ns != latest_call_ns &&
                       now_ns - episode->end_ns > ENDED_CALL_KEPT_NS;
        if (is_over ||
            (last && last->likeness == each->likeness && add_up(last->episode, episode, now_ns)))
            drop(timeline, episode);
        else
            vec_push(kept, *each);
    }
    vec_finish(&all);
}

/* Gives the worthiest back to their owners, within both limits, and drops the rest. */
static void keep_worthiest(struct timeline *timeline, struct ranking *ranking, int64_t now_ns,
                           size_t most, size_t most_bytes)
{
    vec_each(each, ranking)
        each->worth = (double)each->episode->weight_ns * (each->episode->call_start_ns ? 4 : 1) /
                      (double)(MAX(now_ns - each->episode->end_ns, 0) + NS_PER_MS);
    vec_sort(ranking, worthiest_first);
    while (ranking->count > most || (ranking->count && timeline->bytes > most_bytes))
        drop(timeline, ranking->items[--ranking->count].episode);
    vec_each(each, ranking)
        vec_push(each->owner, each->episode);
    vec_finish(ranking);
}

static void tidy_all(struct timeline *timeline, int64_t now_ns)
{
    struct ranking ranking = {0};
    table_each(entry, &timeline->by_key) {
        condense(timeline, entry->value, now_ns, &ranking);
        vec_finish((struct episodes *)entry->value);
    }
    keep_worthiest(timeline, &ranking, now_ns, SIZE_MAX, MOST_BYTES * 2 / 3);
    VEC(uint64_t) empty = {0};
    table_each(entry, &timeline->by_key)
        if (!((struct episodes *)entry->value)->count)
            vec_push(&empty, entry->key);
    vec_each(key, &empty)
        free(table_remove(&timeline->by_key, *key));
    vec_finish(&empty);
}

void timeline_add(struct timeline *timeline, uint64_t key, const struct episode *episode)
{
    struct episodes *episodes = table_get_or_add(&timeline->by_key, key, sizeof *episodes);
    vec_push(episodes, episode_copy(episode));
    timeline->bytes += episode_bytes(episode);
    if (timeline->bytes > MOST_BYTES) {
        tidy_all(timeline, episode->end_ns);
    } else if (episodes->count >= MOST_OF_ONE) {
        struct ranking ranking = {0};
        condense(timeline, episodes, episode->end_ns, &ranking);
        keep_worthiest(timeline, &ranking, episode->end_ns, MOST_OF_ONE * 2 / 3, SIZE_MAX);
    }
}

struct episodes timeline_of(const struct timeline *timeline, uint64_t key)
{
    const struct episodes *episodes = table_get(&timeline->by_key, key);
    return episodes ? *episodes : (struct episodes){0};
}
