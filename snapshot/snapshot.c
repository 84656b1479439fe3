#include "snapshot/snapshot.h"

#include "base/vec.h"

#include <string.h>

struct snapshot *snapshot_create(void)
{
    struct arena *arena = arena_create();
    struct snapshot *snapshot = arena_new(arena, struct snapshot, 1);
    snapshot->arena = arena;
    snapshot->host.name = snapshot->host.kernel = "";
    snapshot->target.name = snapshot->target.command = snapshot->target.executable = "";
    snapshot->overhead.limit = UNKNOWN;
    return snapshot;
}

struct snapshot *snapshot_copy(const struct snapshot *original)
{
    struct snapshot *copy = snapshot_create();
    struct arena *arena = copy->arena;
    *copy = *original;
    copy->arena = arena;
    arena_keep(arena, original->arena);
    return copy;
}

void snapshot_add_note(struct snapshot *snapshot, const char *note)
{
    const char **notes = arena_new(snapshot->arena, const char *, snapshot->notes.count + 1);
    for (size_t i = 0; i < snapshot->notes.count; i++)
        notes[i] = snapshot->notes.items[i];
    notes[snapshot->notes.count++] = arena_strdup(snapshot->arena, note);
    snapshot->notes.items = notes;
}

const struct snapshot *snapshot_retain(const struct snapshot *snapshot)
{
    if (snapshot)
        arena_retain(snapshot->arena);
    return snapshot;
}

void snapshot_release(const struct snapshot *snapshot)
{
    if (snapshot)
        arena_release(snapshot->arena);
}

/* Rows and events both start with their id. */
static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static const void *find_id(uint32_t id, const void *items, size_t count, size_t size)
{
    if (!count)
        return NULL;
    /* Ids are mostly consecutive. */
    size_t likely = id - *(const uint32_t *)items;
    const void *item = likely < count ? (const char *)items + likely * size : NULL;
    return item && compare_ids(&id, item) == 0 ? item
                                               : bsearch(&id, items, count, size, compare_ids);
}

const struct row *snapshot_row(const struct snapshot *snapshot, uint32_t id)
{
    if (!snapshot)
        return NULL;
    const struct row *row =
        find_id(id, snapshot->functions.items, snapshot->functions.count, sizeof *row);
    return row ? row : find_id(id, snapshot->spans.items, snapshot->spans.count, sizeof *row);
}

const struct event *snapshot_event(const struct snapshot *snapshot, uint32_t id)
{
    if (!snapshot)
        return NULL;
    return find_id(id, snapshot->events.items, snapshot->events.count, sizeof(struct event));
}

bool snapshot_is_empty(const struct snapshot *snapshot)
{
    return !snapshot->functions.count && !snapshot->spans.count && !snapshot->events.count &&
           !snapshot->counters.count;
}

const char *loss_name(enum loss loss)
{
    static const char *const names[LOSS_COUNT] = {
        [LOST_LOG_RECORDS] = "log_records",
        [LOST_OPEN_CALLS] = "open_calls",
        [LOST_DEEP_CALLS] = "deep_calls",
        [LOST_HISTOGRAM] = "histogram",
        [LOST_THREADS] = "threads",
        [LOST_THREAD_ROWS] = "thread_rows",
        [LOST_TREE_PATHS] = "tree_paths",
        [LOST_SLOW_CALLS] = "slow_calls",
        [LOST_STACKS] = "stacks",
        [LOST_FIELDS] = "fields",
        [LOST_PROCESSES] = "processes",
        [LOST_PROCESS_EVENTS] = "process_events",
        [LOST_CALLERS] = "callers",
        [LOST_SAMPLES] = "samples",
        [LOST_EXPLANATIONS] = "explanations",
        [LOST_EVENTS] = "events",
    };
    return names[loss];
}

int64_t exception_count_since(const struct exception_count *exception, const struct row *before)
{
    for (size_t i = 0; before && i < before->exceptions.count; i++)
        if (strcmp(before->exceptions.items[i].type, exception->type) == 0)
            return exception->count - MAX(before->exceptions.items[i].count, 0);
    return exception->count;
}
