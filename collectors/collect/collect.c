#include "collectors/collect/collect.h"

#include "base/clock.h"
#include "collectors/collect/snapshot_rows.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/overhead/meter.h"
#include "collectors/rows/callers.h"
#include "collectors/rows/tree.h"
#include "collectors/session/engine.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "snapshot/history.h"

#include <sys/utsname.h>
#include <unistd.h>

_Static_assert((int)LOSS_COUNT == (int)PD_LOSS_COUNT &&
                   (int)LOST_PROCESS_EVENTS == (int)PD_LOST_PROCESS_EVENTS,
               "the kernel counts losses in the snapshot's order");

static void describe_host(struct snapshot *snapshot)
{
    struct utsname names = {0};
    uname(&names);
    snapshot->host.name = arena_strdup(snapshot->arena, names.nodename);
    snapshot->host.kernel = arena_strdup(snapshot->arena, names.release);
    snapshot->host.cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void describe_target(struct engine *engine, struct snapshot *snapshot)
{
    const struct processes *processes = &engine->processes;
    processes_refresh_target(engine);
    snapshot->target.pid = processes->pid;
    snapshot->target.name = arena_strdup(snapshot->arena, processes->name);
    snapshot->target.command = arena_strdup(snapshot->arena, processes->command);
    snapshot->target.executable = processes->executable;
    snapshot->target.exited = processes->all.count == 0;
    snapshot->target.process_count = (int)processes->all.count;
    snapshot->target.stopped_ns = stops_total_ns(engine->stops);
    snapshot->target.cpu_ns = processes_cpu_ns(engine);
}

const struct snapshot *collect(struct engine *engine, const struct snapshot *before)
{
    struct snapshot *snapshot = snapshot_create();
    arena_keep(snapshot->arena, engine->arena);
    describe_host(snapshot);
    describe_target(engine, snapshot);
    threads_refresh(engine);
    callers_poll(engine);
    meter_collect(engine, snapshot);

    /* From here to the rows as little time as possible passes, since rates are divided by it. */
    open_calls_collect(engine, snapshot);
    int64_t now_ns = clock_monotonic_ns();
    snapshot->taken_at_ns = clock_wall_ns();
    snapshot->elapsed_ns = now_ns - engine->started_ns;
    engine->wall_offset_ns = snapshot->taken_at_ns - now_ns;
    rows_collect(engine, snapshot, now_ns);
    threads_collect(engine, snapshot);
    tree_collect(engine, snapshot);

    journal_collect(&engine->journal, snapshot);
    for (size_t i = 0; i < LOSS_COUNT; i++)
        snapshot->lost[i] = (int64_t)SHARED_LOAD(engine->maps->control->lost[i]);
    history_extend(snapshot, before);
    return snapshot;
}
