#include "collectors/collect/collect.h"

#include "base/clock.h"
#include "collectors/collect/snapshot_rows.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "snapshot/history.h"

#include <sys/utsname.h>
#include <unistd.h>

_Static_assert((int)LOST_EVENTS == (int)PD_LOSS_COUNT &&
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

static void describe_target(struct collector *collector, struct snapshot *snapshot)
{
    const struct processes *processes = &collector->target->processes;
    processes_refresh_target(collector->target);
    snapshot->target.pid = processes->pid;
    snapshot->target.name = arena_strdup(snapshot->arena, processes->name);
    snapshot->target.command = arena_strdup(snapshot->arena, processes->command);
    snapshot->target.executable = processes->executable;
    snapshot->target.exited = processes->all.count == 0;
    snapshot->target.process_count = (int)processes->all.count;
    snapshot->target.stopped_ns = stops_total_ns(collector->target->stops);
    snapshot->target.cpu_ns = processes_cpu_ns(collector->target);
}

const struct snapshot *collect(struct collector *collector, const struct snapshot *before)
{
    struct snapshot *snapshot = snapshot_create();
    arena_keep(snapshot->arena, collector->target->arena);
    describe_host(snapshot);
    describe_target(collector, snapshot);
    threads_refresh(collector->target);
    callers_poll(collector->callers);
    meter_collect(collector->meter, snapshot);

    /* From here to the rows as little time as possible passes, since rates are divided by it. */
    open_calls_collect(collector->open_calls, snapshot);
    int64_t wall_offset_ns = clock_wall_ns() - clock_monotonic_ns();
    int64_t now_ns = collector->stopped_ns ? collector->stopped_ns : clock_monotonic_ns();
    snapshot->taken_at_ns = now_ns + wall_offset_ns;
    snapshot->elapsed_ns = now_ns - collector->target->started_ns;
    collector->target->wall_offset_ns = wall_offset_ns;
    rows_collect(collector, snapshot, now_ns);
    tree_collect(collector->tree, snapshot);
    managed_collect(collector->managed, snapshot);
    threads_collect(collector->target, snapshot);

    journal_collect(&collector->target->journal, snapshot);
    for (size_t i = 0; i < PD_LOSS_COUNT; i++)
        snapshot->lost[i] = (int64_t)SHARED_LOAD(collector->maps->control->lost[i]);
    monitors_collect(collector->monitors, snapshot);
    history_extend(snapshot, before);
    return snapshot;
}
