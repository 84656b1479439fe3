#include "collectors/runtimes/monitor.h"

#include <string.h>

enum {
    FIRST_ROW_ID = 1 << 24 /* above those of the kernel's rows */
};

uint32_t monitor_new_row_id(struct monitor_handles *handles)
{
    return FIRST_ROW_ID + handles->last_row_id++;
}

bool monitor_owns_row(uint32_t id)
{
    return id >= FIRST_ROW_ID;
}

bool monitor_is_logging(const struct monitor_handles *handles)
{
    return SHARED_LOAD(handles->target->maps->control->logging);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->id, ((const struct row *)b)->id);
}

static int compare_events(const void *a, const void *b)
{
    return COMPARE(((const struct event *)a)->id, ((const struct event *)b)->id);
}

static int compare_ages(const void *a, const void *b)
{
    return COMPARE(((const struct open_call *)b)->age_ns, ((const struct open_call *)a)->age_ns);
}

static const void *join(struct arena *arena, const void *items, size_t *count, const void *more,
                        size_t more_count, size_t size, int (*compare)(const void *, const void *))
{
    if (!more_count)
        return items;
    char *all = arena_alloc(arena, *count + more_count, size);
    if (*count)
        memcpy(all, items, *count * size);
    memcpy(all + *count * size, more, more_count * size);
    *count += more_count;
    qsort(all, *count, size, compare);
    return all;
}

#define JOIN(list, compare)                                                                   \
    (snapshot->list.items =                                                                   \
         join(snapshot->arena, snapshot->list.items, &snapshot->list.count, more->list.items, \
              more->list.count, vec_item_size(&more->list), compare))

void monitor_append(struct snapshot *snapshot, const struct snapshot *more)
{
    JOIN(functions, compare_rows);
    JOIN(spans, compare_rows);
    JOIN(events, compare_events);
    JOIN(open_calls, compare_ages);
}
