#include "snapshot/event_ratio.h"

#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/splits.h"
#include "snapshot/value.h"

#include <string.h>

static int64_t count_of(struct arena *arena, const struct event *event, const struct split *wanted,
                        const struct snapshot *before)
{
    const struct split *split = split_find(event->by.items, event->by.count, wanted);
    if (!split) /* It may be among the other values. */
        return split_find(event->by.items, event->by.count, &(struct split){.other = true})
                   ? UNKNOWN
                   : 0;
    const struct event *old = snapshot_event(before, event->id);
    const struct figures *earlier = split_baseline(arena, split, SPLITS_OF(event), SPLITS_OF(old));
    return count_since(split->figures.calls, earlier ? earlier->calls : 0);
}

double event_ratio(struct arena *arena, const struct event *event, const struct split *split,
                   const struct snapshot *now, const struct snapshot *before)
{
    if (!event->by_field || split->other)
        return UNKNOWN;
    int64_t all = 0;
    size_t compared = 0;
    vec_each(other, &now->events) {
        if (!other->by_field || strcmp(other->by_field, event->by_field) != 0 ||
            strcmp(other->category, event->category) != 0)
            continue;
        if (other->skipped_ns != event->skipped_ns)
            return UNKNOWN;
        all = count_add(all, count_of(arena, other, split, before));
        compared++;
    }
    return compared > 1 && all > 0 ? (double)count_of(arena, event, split, before) / (double)all
                                   : UNKNOWN;
}
