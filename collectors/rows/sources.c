#include "collectors/rows/sources.h"

#include "base/clock.h"

#define SOURCES_NS (5 * NS_PER_MS)

void rows_find_sources(struct live_rows *live_rows)
{
    int64_t until_ns = clock_monotonic_ns() + SOURCES_NS;
    bool any = false;
    vec_each(each, &live_rows->all) {
        struct live_row *live = *each;
        if (live->source_sought || !live->instances.count)
            continue;
        if (clock_monotonic_ns() > until_ns)
            return;
        struct instance instance = live->instances.items[live->instances.count - 1];
        const char *file = NULL;
        if (image_source_line(instance.image, instance.address, &file, &live->line))
            live->file = arena_strdup(live_rows->target->arena, file);
        live->source_sought = any = true;
    }
    if (any)
        image_cache_trim(live_rows->target->images);
}
