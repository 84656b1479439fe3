#include "collectors/maps/maps.h"

#include "base/memory.h"
#include "bpf/episodes.h"
#include "bpf/probes.skel.h"
#include "collectors/arch/machine.h"
#include "collectors/kernel/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert((int)PD_ALWAYS == (int)MACHINE_ALWAYS && (int)PD_PAGE_BYTES == (int)MACHINE_PAGE,
               "both sides are built for one machine");

enum {
    MAP_STEP_BYTES = 64 << 10,
    SPARE_ROWS = 8192,
    SITES_PER_ROW = 8,
    CHUNKS_PER_ROW = 8,
    SPARE_CHUNKS = 16384,
    OPEN_CALLS = 32768,
    OPEN_CALLS_WITH_FIBERS = PD_MOST_BUCKETS * PD_WAYS,
    TREE_NODES = 32768,
    SPLITS = 4096,
    LAYOUTS = 2048,
    WATCHED_THREADS = 16384,
    CUT_CALLS = 4096,
    FEW_ROWS = 64,
    BATCH_ENTRIES = 1024,
    MOST_COMPILED_BYTES = 1 << 20,
};

static size_t round_up(size_t bytes, size_t step)
{
    return (bytes + step - 1) / step * step;
}

static size_t whole_bytes(const struct mapped_array *array)
{
    return round_up(array->capacity * array->item_bytes, MACHINE_PAGE);
}

void *mapped_at(struct mapped_array *array, size_t index)
{
    if (index >= array->capacity)
        return NULL;
    size_t end = (index + 1) * array->item_bytes;
    if (end > array->mapped_bytes) {
        end = MIN(round_up(end, MAP_STEP_BYTES), whole_bytes(array));
        if (mmap(array->base + array->mapped_bytes, end - array->mapped_bytes,
                 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, array->fd,
                 (off_t)array->mapped_bytes) == MAP_FAILED)
            return NULL;
        array->mapped_bytes = end;
    }
    return array->base + index * array->item_bytes;
}

uint32_t mapped_add(struct mapped_array *array)
{
    return mapped_at(array, array->last + 1) ? ++array->last : 0;
}

static bool mapped_init(struct mapped_array *array, const struct bpf_map *map, struct error *error)
{
    *array = (struct mapped_array){
        .fd = bpf_map__fd(map),
        .item_bytes = bpf_map__value_size(map),
        .capacity = bpf_map__max_entries(map),
    };
    void *base = mmap(NULL, whole_bytes(array), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    array->base = base == MAP_FAILED ? NULL : base;
    if (!array->base || !mapped_at(array, 0))
        return error_system(error, errno, "cannot map the kernel's %s", bpf_map__name(map));
    return true;
}

static void set_sizes(struct probes_bpf *skeleton, const struct maps_sizes *sizes)
{
    size_t rows = sizes->rows + SPARE_ROWS;
    size_t sites = MIN(rows * SITES_PER_ROW, PD_MASK(PD_SITE_BITS));
    size_t open_calls = sizes->fibers ? OPEN_CALLS_WITH_FIBERS : OPEN_CALLS;
    const struct {
        struct bpf_map *map;
        size_t entries;
    } table[] = {
        {skeleton->maps.sites, sites},
        {skeleton->maps.actions, sites},
        {skeleton->maps.layouts, LAYOUTS},
        {skeleton->maps.rows, rows},
        {skeleton->maps.figures, rows + SPLITS},
        {skeleton->maps.chunks, sizes->rows * CHUNKS_PER_ROW + SPARE_CHUNKS},
        {skeleton->maps.buckets, open_calls / PD_WAYS},
        {skeleton->maps.calls, open_calls},
        {skeleton->maps.births, PD_BIRTHS},
        {skeleton->maps.thread_direct_slots, PD_THREAD_DIRECT_SLOTS},
        {skeleton->maps.cell_direct_slots, PD_CELL_DIRECT_SLOTS},
        {skeleton->maps.nodes, TREE_NODES + sizes->rows},
        {skeleton->maps.node_ids, TREE_NODES + sizes->rows},
        {skeleton->maps.splits, SPLITS},
        {skeleton->maps.split_ids, SPLITS},
        {skeleton->maps.fiber_tops, sizes->fibers ? open_calls / 2 : 2048},
        {skeleton->maps.watchpoints, sizes->watching ? PD_WATCHPOINTS : 1},
        {skeleton->maps.cut_calls, sizes->watching ? CUT_CALLS : 1},
        {skeleton->maps.activities, sizes->watching ? WATCHED_THREADS : 1},
        {skeleton->maps.samples, sizes->watching ? 2 << 20 : MACHINE_PAGE},
        {skeleton->maps.episodes, 1 << 20},
        {skeleton->maps.split_records, sizes->splitting ? 4 << 20 : 1 << 20},
        {skeleton->maps.notices, 256 << 10},
        {skeleton->maps.evidence, sizes->rows <= FEW_ROWS ? 1 << 20 : 4 << 20},
        {skeleton->maps.log_records, sizes->logging ? 16 << 20 : MACHINE_PAGE},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        bpf_map__set_max_entries(table[i].map, (uint32_t)table[i].entries);
    skeleton->bss->control.bucket_mask = (uint32_t)(open_calls / PD_WAYS - 1);
}

static bool load(struct maps *maps, enum link_method method, const struct maps_sizes *sizes,
                 struct error *error)
{
    struct probes_bpf *skeleton = maps->skeleton = probes_bpf__open();
    if (!skeleton)
        return error_system(error, errno, "cannot open the built-in BPF program");
    set_sizes(skeleton, sizes);
    bpf_program__set_autoload(skeleton->progs.on_watchpoint, sizes->watching);
    bpf_program__set_autoattach(skeleton->progs.on_watchpoint, false);
    /* Every kernel that has these links also lets such a program sleep. */
    if (method == LINK_MULTI) {
        bpf_program__set_expected_attach_type(skeleton->progs.on_hit,
                                              (enum bpf_attach_type)LINK_MULTI_ATTACH_TYPE);
        bpf_program__set_flags(skeleton->progs.on_hit, BPF_F_SLEEPABLE);
        skeleton->rodata->may_sleep = true;
    }
    bool loaded = loader_load(skeleton->skeleton, error);
    /* What loading took is free again by now. */
    malloc_trim(0);
    if (!loaded)
        return false;
    LIBBPF_OPTS(bpf_test_run_opts, run);
    int result = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.learn_namespace), &run);
    if (result == 0)
        result = probes_bpf__attach(skeleton);
    return result == 0 || error_fail(error,
                                     "cannot follow the scheduler, forks and exits: %s\n"
                                     "run 'perfdash doctor' to see what this machine lacks",
                                     strerror(-result));
}

/* probes.bpf.c says why it must not be, and how it keeps the kernel from that. This is for a kernel
 * on which that has stopped working. One that hides its code from us has to be trusted. */
static bool check_stack_is_not_shared(const struct maps *maps, struct error *error)
{
    uint8_t *code = xcalloc(MOST_COMPILED_BYTES, 1);
    struct bpf_prog_info info = {.jited_prog_insns = (uintptr_t)code,
                                 .jited_prog_len = MOST_COMPILED_BYTES};
    uint32_t size = sizeof info;
    bool is_shared = bpf_obj_get_info_by_fd(maps->hit_fd, &info, &size) == 0 &&
                     machine_uses_cpu_stack(code, MIN(info.jited_prog_len, MOST_COMPILED_BYTES));
    free(code);
    return !is_shared ||
           error_fail(error, "this kernel would let threads share the stack of perfdash's probes, "
                             "which can crash it\nuse a kernel that has that bug mended");
}

static bool map_arrays(struct maps *maps, struct error *error)
{
    struct probes_bpf *skeleton = maps->skeleton;
    maps->control = &skeleton->bss->control;
    maps->hit_fd = bpf_program__fd(skeleton->progs.on_hit);
    maps->watchpoint_fd = bpf_program__fd(skeleton->progs.on_watchpoint);
    maps->cut_calls_fd = bpf_map__fd(skeleton->maps.cut_calls);
    maps->activities_fd = bpf_map__fd(skeleton->maps.activities);
    maps->samples_fd = bpf_map__fd(skeleton->maps.samples);
    maps->episodes_fd = bpf_map__fd(skeleton->maps.episodes);
    maps->fiber_call_marks = skeleton->bss->fiber_call_marks;
    maps->calls_fd = bpf_map__fd(skeleton->maps.calls);
    maps->processes_fd = bpf_map__fd(skeleton->maps.processes);
    maps->ready_fd = bpf_map__fd(skeleton->maps.ready_exec_ids);
    maps->births_fd = bpf_map__fd(skeleton->maps.births);
    maps->texts_fd = bpf_map__fd(skeleton->maps.texts);
    maps->cells_fd = bpf_map__fd(skeleton->maps.cells);
    maps->callers_fd = bpf_map__fd(skeleton->maps.callers);
    maps->covered_fd = bpf_map__fd(skeleton->maps.covered);
    maps->jumps_fd = bpf_map__fd(skeleton->maps.jumps);
    maps->fiber_tops_fd = bpf_map__fd(skeleton->maps.fiber_tops);
    maps->filters_fd = bpf_map__fd(skeleton->maps.filters);
    maps->split_records_fd = bpf_map__fd(skeleton->maps.split_records);
    maps->notices_fd = bpf_map__fd(skeleton->maps.notices);
    maps->evidence_fd = bpf_map__fd(skeleton->maps.evidence);
    maps->log_fd = bpf_map__fd(skeleton->maps.log_records);
    return mapped_init(&maps->sites, skeleton->maps.sites, error) &&
           mapped_init(&maps->actions, skeleton->maps.actions, error) &&
           mapped_init(&maps->layouts, skeleton->maps.layouts, error) &&
           mapped_init(&maps->rows, skeleton->maps.rows, error) &&
           mapped_init(&maps->figures, skeleton->maps.figures, error) &&
           mapped_init(&maps->chunks, skeleton->maps.chunks, error) &&
           mapped_init(&maps->buckets, skeleton->maps.buckets, error) &&
           mapped_init(&maps->nodes, skeleton->maps.nodes, error) &&
           mapped_init(&maps->splits, skeleton->maps.splits, error) &&
           mapped_init(&maps->watchpoints, skeleton->maps.watchpoints, error) &&
           mapped_init(&maps->cell_direct_slots, skeleton->maps.cell_direct_slots, error);
}

struct maps *maps_create(void)
{
    return xcalloc(1, sizeof(struct maps));
}

bool maps_load(struct maps *maps, enum link_method method, const struct maps_sizes *sizes,
               struct error *error)
{
    return load(maps, method, sizes, error) && map_arrays(maps, error) &&
           check_stack_is_not_shared(maps, error);
}

void maps_do_without_kernel(struct maps *maps)
{
    maps->control = xcalloc(1, sizeof *maps->control);
    maps->notices_fd = maps->evidence_fd = maps->log_fd = maps->samples_fd = maps->episodes_fd =
        maps->split_records_fd = -1;
}

bool maps_have_kernel(const struct maps *maps)
{
    return maps->skeleton != NULL;
}

void maps_destroy(struct maps *maps)
{
    if (!maps)
        return;
    struct mapped_array *arrays[] = {
        &maps->sites,       &maps->actions, &maps->layouts, &maps->rows,   &maps->figures,
        &maps->chunks,      &maps->buckets, &maps->nodes,   &maps->splits, &maps->cell_direct_slots,
        &maps->watchpoints,
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i]->base)
            munmap(arrays[i]->base, whole_bytes(arrays[i]));
    if (!maps->skeleton)
        free(maps->control);
    probes_bpf__destroy(maps->skeleton);
    free(maps);
}

const struct pd_row *maps_row(struct maps *maps, uint32_t id)
{
    return id >= maps->first_row && id <= maps->rows.last ? mapped_at(&maps->rows, id) : NULL;
}

bool maps_alarm_is_raised(const struct maps *maps)
{
    struct pd_guard *guard = &maps->control->guard;
    return SHARED_LOAD(guard->thread_alarm) || SHARED_LOAD(guard->target_alarm) ||
           SHARED_LOAD(guard->turn_alarm);
}

bool maps_thread_cost_ns(const struct maps *maps, uint32_t key, uint64_t *cost_ns)
{
    const struct bpf_map *direct_slots = maps->skeleton->maps.thread_direct_slots;
    struct pd_thread *thread = xcalloc(1, bpf_map__value_size(direct_slots));
    uint32_t direct_slot = key % PD_THREAD_DIRECT_SLOTS;
    bool found = (bpf_map_lookup_elem(bpf_map__fd(direct_slots), &direct_slot, thread) == 0 &&
                  thread->direct_key == key) ||
                 bpf_map_lookup_elem(bpf_map__fd(maps->skeleton->maps.threads), &key, thread) == 0;
    *cost_ns = thread->cost_ns;
    free(thread);
    return found;
}

uint32_t maps_add_figures(struct maps *maps, uint32_t count)
{
    uint64_t last = SHARED_ADD(maps->control->last_figures, count);
    return mapped_at(&maps->figures, last) ? (uint32_t)(last - count + 1) : 0;
}

uint32_t maps_watch(struct maps *maps, pid_t pid)
{
    /* A fork may have given it one already. */
    uint32_t exec_id = pd_exec_id(SHARED_ADD(maps->control->last_exec_id, 1));
    if (!maps->skeleton)
        return exec_id;
    bpf_map_update_elem(maps->processes_fd, &pid, &exec_id, BPF_NOEXIST);
    return maps_exec_id(maps, pid);
}

void maps_unwatch(struct maps *maps, pid_t pid)
{
    bpf_map_delete_elem(maps->processes_fd, &pid);
}

uint32_t maps_exec_id(const struct maps *maps, pid_t pid)
{
    uint32_t exec_id = 0;
    return maps->skeleton && bpf_map_lookup_elem(maps->processes_fd, &pid, &exec_id) == 0 ? exec_id
                                                                                          : 0;
}

void maps_set_ready(struct maps *maps, uint32_t exec_id, bool ready)
{
    if (!maps->skeleton)
        return;
    if (ready)
        bpf_map_update_elem(maps->ready_fd, &exec_id, &exec_id, BPF_NOEXIST);
    else
        bpf_map_delete_elem(maps->ready_fd, &exec_id);
}

uint64_t maps_cookie(uint32_t site, uint32_t exec_id, uint32_t serial)
{
    return site | (uint64_t)exec_id << PD_SITE_BITS |
           (uint64_t)serial << (PD_SITE_BITS + PD_EXEC_ID_BITS);
}

void maps_each_entry(int map_fd, size_t key_bytes, size_t value_bytes, maps_visitor *visit,
                     void *context)
{
    if (map_fd <= 0)
        return;
    char *keys = xcalloc(BATCH_ENTRIES, key_bytes);
    char *values = xcalloc(BATCH_ENTRIES, value_bytes);
    uint32_t position = 0;
    for (int result = 0, first = 1; result == 0; first = 0) {
        uint32_t count = BATCH_ENTRIES;
        result = bpf_map_lookup_batch(map_fd, first ? NULL : &position, &position, keys, values,
                                      &count, NULL);
        for (uint32_t i = 0; (result == 0 || result == -ENOENT) && i < count; i++)
            visit(context, keys + i * key_bytes, values + i * value_bytes);
    }
    free(keys);
    free(values);
}
