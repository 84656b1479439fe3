#include "collectors/target/lifecycle.h"

#include "base/clock.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"

struct target *target_create(struct maps *maps)
{
    struct target *target = xcalloc(1, sizeof *target);
    *target = (struct target){
        .maps = maps,
        .arena = arena_create(),
        .wall_offset_ns = clock_wall_ns() - clock_monotonic_ns(),
        .threads = threads_create(),
        .stops = stops_create(),
        .images = image_cache_create(),
    };
    target->unwinder = unwinder_create(target->arena);
    target->inspector = inspector_create(target->unwinder);
    journal_init(&target->journal, target->arena);
    processes_init(&target->processes);
    return target;
}

void target_destroy(struct target *target)
{
    processes_finish(&target->processes);
    stops_destroy(target->stops);
    threads_destroy(target->threads);
    inspector_destroy(target->inspector);
    unwinder_destroy(target->unwinder);
    table_finish(&target->copies);
    image_cache_destroy(target->images);
    journal_finish(&target->journal);
    arena_release(target->arena);
    free(target);
}
