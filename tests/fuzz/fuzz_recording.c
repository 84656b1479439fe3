/* An agent's shared memory, which the target can write. The input is a list of stores into the
 * first items of its arrays, with snapshots between them. */
#include "base/clock.h"
#include "collectors/managed/modules.h"
#include "collectors/rows/field_specs.h"
#include "collectors/target/lifecycle.h"
#include "collectors/target/processes.h"
#include "collectors/target/threads.h"
#include "snapshot/formats/json.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#define REGION(member, count)                                                                 \
    {                                                                                         \
        offsetof(struct recording, member), (count) * sizeof(((struct recording *)0)->member) \
    }

static const struct {
    size_t offset, size;
} regions[] = {
    {0, offsetof(struct recording, slow_states) + 8},
    {offsetof(struct recording, lanes), 1024},
    REGION(tasks_taken[0], 1),
    REGION(task_buckets[1], 2),
    REGION(rows[1], 4),
    REGION(chunks[1], 2),
    REGION(nodes[1], 4),
    REGION(cells[1], 3),
    REGION(shards[1], 1),
    REGION(splits[1], 2),
    REGION(failures[1], 2),
    REGION(tasks[0], 2),
    REGION(slow_calls[0], 2),
    REGION(log[0], 1),
    {offsetof(struct recording, stacks), 256},
};

enum {
    FILLS = 0x80 /* from this `size` on, a store is repeated over its region */
};

struct store {
    uint8_t region, size;
    uint16_t offset;
    uint8_t bytes[8];
};

struct scene {
    struct maps *maps;
    struct monitor_handles monitor;
    struct sources sources;
    struct recordings *recordings;
};

static void on_log(void *context, struct log_row *row)
{
    (void)context;
    assert(row->total_ns >= 0 && row->step_ns >= 0);
}

/* A plain row, an async one that is split by a string, and a span with one step. */
static void add_rows(struct scene *scene, struct source *source)
{
    static struct field_spec specs[2];
    specs[0] = field_spec_of_path("text");
    specs[0].kind = VALUE_TEXT;
    specs[1] = field_spec_of_path("real");
    specs[1].kind = VALUE_REAL;
    specs[1].size = 4;
    struct live_row identity = {.name = "f", .symbol = "f", .module = "m", .rule.category = "m"};
    identity.rule.stuck_after_ns = 1;
    struct agent_row *rows[3];
    rows[0] = recordings_add_row(scene->recordings, &identity, 0, &(struct agent_points){0}, NULL);
    identity.rule.fields.items = specs;
    identity.rule.fields.count = COUNT_OF(specs);
    identity.rule.by = "text";
    rows[1] = recordings_add_row(scene->recordings, &identity, 0, &(struct agent_points){0}, NULL);
    rows[1]->is_task = true;
    identity.kind = ROW_SPAN;
    rows[2] = recordings_add_span(scene->recordings, &identity, 1, NULL);
    vec_push(&rows[2]->live.step_names, "a..b");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        recordings_enable(scene->recordings, source, rows[i], NULL);
}

static void take_snapshot(struct scene *scene)
{
    struct snapshot *snapshot = snapshot_create();
    recordings_check(scene->recordings);
    recordings_collect(scene->recordings, snapshot);
    threads_collect(scene->sources.target, snapshot);
    vec_each(row, &snapshot->functions) {
        const struct figures *figures = &row->figures;
        assert(figures->calls ==
               figures->completed + figures->in_flight + figures->abandoned + figures->untimed);
        assert(figures->min_ns <= figures->max_ns && figures->self_ns <= figures->total_ns);
    }
    for (size_t i = 0; i < snapshot->tree.count; i++)
        assert(snapshot->tree.items[i].parent < (int32_t)i);
    FILE *nowhere = fopen("/dev/null", "we");
    snapshot_write_json(nowhere, snapshot, NULL);
    fclose(nowhere);
    snapshot_release(snapshot);
}

static void play(struct scene *scene, struct recording *recording, struct bytes input)
{
    struct store store;
    for (size_t i = 0, snapshots = 0; bytes_item(input, i, &store, sizeof store); i++) {
        if (store.region >= COUNT_OF(regions) && snapshots++ < 2)
            take_snapshot(scene);
        size_t region = store.region % COUNT_OF(regions);
        char *start = (char *)recording + regions[region].offset;
        size_t size = 1 + store.size % sizeof store.bytes;
        memcpy(start + store.offset % regions[region].size, store.bytes, size);
        /* Most items count only once several of their members are set. */
        for (size_t at = 0; store.size >= FILLS && at + size <= regions[region].size; at += size)
            memcpy(start + at, store.bytes, size);
    }
    take_snapshot(scene);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recording *recording = mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct scene scene = {.maps = maps_create()};
    maps_do_without_kernel(scene.maps);
    scene.maps->control->logging = true;
    struct target *target = target_create(scene.maps);
    struct live_rows *live_rows = live_rows_create(target, 0);
    struct explainer *explainer = explainer_create(target, live_rows);
    scene.monitor = (struct monitor_handles){target, .log = on_log};
    scene.sources = (struct sources){target, live_rows, explainer, &scene.monitor,
                                     .runtime = &dotnet_recorded_runtime};
    scene.recordings = recordings_create(&scene.sources);
    struct managed_process owner = {0};
    struct source *source = recordings_add_source(
        scene.recordings, processes_add(target, getpid(), 0), recording, 0, &owner);
    explainer_start(explainer, NULL, NULL);
    add_rows(&scene, source);
    play(&scene, recording, (struct bytes){data, size});
    recordings_retire(scene.recordings, source);
    take_snapshot(&scene);
    recordings_destroy(scene.recordings);
    explainer_destroy(explainer);
    live_rows_destroy(live_rows);
    target_destroy(target);
    maps_destroy(scene.maps);
    munmap(recording, sizeof *recording);
    return 0;
}
