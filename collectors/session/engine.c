#include "collectors/session/engine.h"

#include "base/clock.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/requests.h"
#include "collectors/attach/rules.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/overhead/cover.h"
#include "collectors/overhead/guard.h"
#include "collectors/overhead/unseen.h"
#include "collectors/rows/callers.h"
#include "collectors/rows/tree.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "collectors/watcher/watcher.h"

bool engine_init(struct engine *engine, const struct session_options *options, struct error *error)
{
    *engine = (struct engine){
        .options = *options,
        .arena = arena_create(),
        .wall_offset_ns = clock_wall_ns() - clock_monotonic_ns(),
        .closer = link_closer_create(),
        .images = image_cache_create(),
        .guard = guard_create(),
        .unseen = unseen_create(),
        .watcher = watcher_create(),
        .cover = cover_create(),
        .threads = threads_create(),
        .open_calls = open_calls_create(),
        .stops = stops_create(),
        .callers = callers_create(),
        .tree = tree_create(),
    };
    engine->rules = rules_create(engine->arena);
    engine->unwinder = unwinder_create(engine->arena);
    engine->inspector = inspector_create(engine->unwinder);
    journal_init(&engine->journal, engine->arena);
    processes_init(&engine->processes);
    return features_detect(&engine->features, error) && request_start(engine, error);
}

void engine_finish(struct engine *engine)
{
    processes_release(engine);
    watcher_destroy(engine->watcher);
    liveness_destroy(engine->liveness);
    lower_files_finish(&engine->lower_files);
    /* The kernel waits once for the tracepoints while the closer waits for the probes. */
    maps_destroy(engine->maps);
    link_closer_destroy(engine->closer);
    tree_destroy(engine->tree);
    stops_destroy(engine->stops);
    callers_destroy(engine->callers);
    open_calls_destroy(engine->open_calls);
    threads_destroy(engine->threads);
    vec_finish(&engine->new_callers);
    cover_destroy(engine->cover);
    unseen_destroy(engine->unseen);
    guard_destroy(engine->guard);
    live_rows_finish(&engine->live_rows);
    escapes_finish(&engine->escapes);
    uprobes_finish(&engine->uprobes);
    rules_destroy(engine->rules);
    inspector_destroy(engine->inspector);
    unwinder_destroy(engine->unwinder);
    image_cache_destroy(engine->images);
    journal_finish(&engine->journal);
    arena_release(engine->arena);
}
