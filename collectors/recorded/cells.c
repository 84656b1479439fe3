#include "collectors/recorded/cells.h"

#include "collectors/target/threads.h"
#include "snapshot/figures.h"

enum {
    AT_ROOT = -1,
    NO_PATH = -2,
    MOST_PATHS = 4 * RECORDING_NODES,
    MOST_CALL_SITES = 2 * RECORDING_CELLS,
    MOST_SHOWN_CALLERS = 16,
    MANY_LANES = RECORDING_LANES / 4,
};

struct call_site {
    const struct frame *frames[RECORDING_CALLERS];
    int64_t calls;
};

struct call_sites VEC_OF(struct call_site *);

struct seen_cell {
    uint64_t calls, completed, total_ns, child_ns;
    struct call_site *site; /* NULL until it has had a call */
    uint32_t row_id;
    pid_t tid; /* of its latest call */
};

struct source_cells {
    VEC(struct seen_cell) seen;
    VEC(int32_t) paths; /* by node */
};

struct cell_sums {
    struct sources *sources;
    VEC(struct tree_node) paths;
    VEC(uint16_t) depths; /* of each */
    struct table by_path; /* parent and row to an index, plus one */
    struct table sites;   /* by row and frames */
    struct table sites_by_row;
};

struct cell_sums *cell_sums_create(struct sources *sources)
{
    struct cell_sums *sums = xcalloc(1, sizeof *sums);
    sums->sources = sources;
    return sums;
}

void cell_sums_destroy(struct cell_sums *sums)
{
    vec_finish(&sums->paths);
    vec_finish(&sums->depths);
    table_finish(&sums->by_path);
    table_finish_freeing(&sums->sites);
    table_each(entry, &sums->sites_by_row)
        vec_finish((struct call_sites *)entry->value);
    table_finish_freeing(&sums->sites_by_row);
    free(sums);
}

void cells_forget(struct source *source)
{
    if (!source->cells)
        return;
    vec_finish(&source->cells->seen);
    vec_finish(&source->cells->paths);
    free(source->cells);
}

static int32_t path_from(struct cell_sums *sums, int32_t parent, const struct agent_row *row)
{
    if (!row || row->live.hidden || parent == NO_PATH)
        return NO_PATH;
    uint64_t key = (uint64_t)(uint32_t)parent << 32 | row->live.id;
    uint16_t depth = parent == AT_ROOT ? 0 : sums->depths.items[parent] + 1;
    if (!table_get(&sums->by_path, key) && sums->paths.count < MOST_PATHS &&
        depth < RECORDING_PATH_DEPTH) {
        vec_push(&sums->depths, depth);
        vec_push(&sums->paths, (struct tree_node){.parent = parent, .row_id = row->live.id});
        table_put(&sums->by_path, key, (void *)sums->paths.count);
    }
    uintptr_t number = (uintptr_t)table_get(&sums->by_path, key);
    return number ? (int32_t)number - 1 : NO_PATH;
}

/* One that a thread is still filling in has no place yet, and is tried again. */
static void read_nodes(struct cell_sums *sums, struct source *source)
{
    struct source_cells *cells = source->cells;
    uint32_t last = recorded_last(&source->recording->last_node, RECORDING_NODES);
    while (cells->paths.count <= last)
        vec_push(&cells->paths, cells->paths.count ? NO_PATH : AT_ROOT);
    for (uint32_t i = 1; i <= last; i++) {
        if (cells->paths.items[i] != NO_PATH || !RECORDED_LOAD(source->recording->nodes[i].key))
            continue;
        struct recorded_node node = source->recording->nodes[i];
        if (node.parent < i)
            cells->paths.items[i] =
                path_from(sums, cells->paths.items[node.parent], source_row(source, node.row));
    }
}

static struct call_site *site_of(struct cell_sums *sums, const struct source *source,
                                 const struct agent_row *row, const struct recorded_cell *cell)
{
    uint64_t key = hash_number(cell->row, source->exec_id);
    for (size_t i = 0; i < RECORDING_CALLERS; i++)
        key = hash_number(key, cell->callers[i]);
    struct call_site *site = table_get(&sums->sites, key);
    if (site || sums->sites.count >= MOST_CALL_SITES)
        return site;
    site = table_get_or_add(&sums->sites, key, sizeof *site);
    source_name_callers(sums->sources, source, cell->callers, site->frames);
    struct call_sites *list = table_get_or_add(&sums->sites_by_row, row->live.id, sizeof *list);
    vec_push(list, site);
    return site;
}

static int64_t growth(uint64_t *seen, uint64_t now)
{
    uint64_t before = *seen;
    *seen = MAX(before, now);
    return recorded_amount(*seen - before);
}

static void read_cell(struct cell_sums *sums, struct source *source, uint32_t index)
{
    const struct recorded_cell *shared = &source->recording->cells[index];
    struct seen_cell *seen = &source->cells->seen.items[index];
    if (!RECORDED_LOAD(shared->key) || (RECORDED_LOAD(shared->calls) <= seen->calls &&
                                        RECORDED_LOAD(shared->total_ns) <= seen->total_ns))
        return;
    struct recorded_cell cell = *shared;
    const struct agent_row *row = source_row(source, cell.row);
    if (!row || row->live.hidden)
        return;
    struct thread_row share = {
        .row_id = row->live.id,
        .calls = growth(&seen->calls, cell.calls),
        .completed = growth(&seen->completed, cell.completed),
        .total_ns = growth(&seen->total_ns, cell.total_ns),
        .max_ns = cell.max_ns ? recorded_amount(cell.max_ns) : UNKNOWN,
    };
    share.self_ns = count_since(share.total_ns, growth(&seen->child_ns, cell.child_ns));
    seen->row_id = row->live.id;
    seen->tid = source_tid(source, source->recording->lanes[cell.lane % RECORDING_LANES].tid);
    threads_add_share(sums->sources->target, seen->tid, share);
    seen->site = seen->site ? seen->site : site_of(sums, source, row, &cell);
    if (seen->site)
        seen->site->calls = count_add(seen->site->calls, share.calls);
    int32_t path =
        cell.node < source->cells->paths.count ? source->cells->paths.items[cell.node] : NO_PATH;
    if (path < 0)
        return;
    struct tree_node *node = &sums->paths.items[path];
    node->calls = count_add(node->calls, share.completed);
    node->total_ns = count_add(node->total_ns, share.total_ns);
    node->self_ns = count_add(node->self_ns, share.self_ns);
}

void cell_sums_read(struct cell_sums *sums, struct source *source)
{
    struct recording *recording = source->recording;
    if (!source->cells)
        source->cells = xcalloc(1, sizeof *source->cells);
    bool has_ended[RECORDING_LANES] = {0};
    uint32_t last_lane = recorded_last(&recording->last_lane, RECORDING_LANES);
    for (uint32_t i = 0; i <= last_lane; i++)
        has_ended[i] = RECORDED_LOAD(recording->lanes[i].state) == RECORDED_LANE_ENDED;
    uint32_t last = recorded_last(&recording->last_cell, RECORDING_CELLS);
    read_nodes(sums, source);
    while (source->cells->seen.count <= last)
        vec_push(&source->cells->seen, (struct seen_cell){0});
    for (uint32_t i = 1; i <= last; i++) {
        read_cell(sums, source, i);
        if (RECORDED_LOAD(recording->cells[i].key) &&
            has_ended[RECORDED_LOAD(recording->cells[i].lane) % RECORDING_LANES])
            recording->cells[i].max_ns = 0;
    }
    for (uint32_t i = 0; i <= last_lane; i++) {
        if (!has_ended[i])
            continue;
        table_remove(&source->tids, recording->lanes[i].tid);
        RECORDED_STORE(recording->lanes[i].state, RECORDED_LANE_FREE);
        RECORDED_ADD(recording->lanes_taken, -1);
    }
}

bool cells_are_due(struct source *source)
{
    struct recording *recording = source->recording;
    uint32_t ended = 0, taken = RECORDED_LOAD(recording->lanes_taken);
    for (uint32_t i = 0; taken > MANY_LANES && i < RECORDING_LANES; i++)
        ended += RECORDED_LOAD(recording->lanes[i].state) == RECORDED_LANE_ENDED;
    return ended > taken / 8;
}

bool cells_have_call(const struct source *source, pid_t tid, const struct agent_row *row)
{
    for (size_t i = 0; source->cells && i < source->cells->seen.count; i++)
        if (source->cells->seen.items[i].tid == tid &&
            source->cells->seen.items[i].row_id == row->live.id)
            return true;
    return false;
}

void cell_sums_collect_tree(const struct cell_sums *sums, struct snapshot *snapshot)
{
    size_t before = snapshot->tree.count;
    if (!sums->paths.count)
        return;
    struct tree_node *list =
        arena_new(snapshot->arena, struct tree_node, before + sums->paths.count);
    for (size_t i = 0; i < before; i++)
        list[i] = snapshot->tree.items[i];
    snapshot->tree.items = list;
    vec_each(path, &sums->paths) {
        struct tree_node *node = &list[snapshot->tree.count++];
        *node = *path;
        node->parent += node->parent == AT_ROOT ? 0 : (int32_t)before;
    }
}

static int compare_by_calls(const void *a, const void *b)
{
    return COMPARE(((const struct caller *)b)->calls, ((const struct caller *)a)->calls);
}

/* A function that is compiled again has new addresses, so callers are told apart by their names. */
void cell_sums_collect_callers(const struct cell_sums *sums, const struct agent_row *owner,
                               struct arena *arena, struct row *row)
{
    const struct call_sites *sites = table_get(&sums->sites_by_row, owner->live.id);
    if (!sites)
        return;
    struct caller *list = xcalloc(sites->count, sizeof *list);
    struct table by_name = {0};
    vec_each(site, sites) {
        const struct frame *frame = sources_caller(sums->sources, owner, (*site)->frames);
        if (!frame)
            continue;
        uint64_t key = frame->function ? hash_text(0, frame->function) : frame->address;
        struct caller *caller = table_get(&by_name, key);
        if (!caller) {
            caller = &list[by_name.count];
            caller->frame = frame;
            table_put(&by_name, key, caller);
        }
        caller->calls = count_add(caller->calls, (*site)->calls);
    }
    qsort(list, by_name.count, sizeof *list, compare_by_calls);
    row->callers.count = MIN(by_name.count, MOST_SHOWN_CALLERS);
    row->callers.items = arena_copy(arena, list, row->callers.count, sizeof *list);
    table_finish(&by_name);
    free(list);
}
