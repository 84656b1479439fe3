#include "snapshot/merge.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/vec.h"
#include "snapshot/identity.h"
#include "snapshot/merge_counters.h"
#include "snapshot/merge_rows.h"
#include "snapshot/stats.h"

#include <string.h>

enum {
    OPEN_CALLS_KEPT = 100
};

enum total_kind {
    TOTAL_FUNCTION,
    TOTAL_SPAN,
    TOTAL_EVENT,
};

/* The running sum of one row or event. Each has its own arena, replaced as it grows, so that adding
 * a snapshot costs only as much as that snapshot holds. */
struct total {
    uint64_t key;
    enum total_kind kind;
    struct arena *arena;
    struct row row;
    struct event event;
    __int128 floor_sum_ns, floor_calls; /* for the floor's mean over the completed calls */
    uint32_t id;                        /* in the result */
};

struct path {
    uint64_t key;
    struct path *parent;
    const struct total *total;
    int depth;
    struct tree_node node;
    int32_t index; /* in the result */
};

struct open {
    struct open_call call;
    const struct total *total; /* or NULL */
};

struct merge {
    struct snapshot *head; /* all but the lists that are kept below */
    struct open *open;     /* in the head's arena */
    size_t open_count;
    struct table totals, paths;
    struct counter_sums counters;
};

/* The snapshot that is being added. */
struct source {
    const struct snapshot *snapshot;
    struct arena *scratch;
    const char *origin;
    struct table totals_by_id;
};

struct merge *merge_create(void)
{
    return xcalloc(1, sizeof(struct merge));
}

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    table_each(entry, &merge->totals)
        arena_release(((struct total *)entry->value)->arena);
    table_finish_freeing(&merge->totals);
    table_finish_freeing(&merge->paths);
    counter_sums_finish(&merge->counters);
    snapshot_release(merge->head);
    free(merge);
}

/* C++ overloads stay apart, and so do spans of one name with different points. */
static uint64_t row_key(struct source *source, const struct row *row, enum total_kind kind)
{
    struct identity identity = row_identity(row, source->snapshot);
    uint64_t key = hash_number(0, kind);
    key = hash_text(key, arena_strndup(source->scratch, identity.module, identity.module_length));
    key = hash_text(key, arena_strndup(source->scratch, identity.name, identity.name_length));
    key = hash_text(key, arena_strndup(source->scratch, row->symbol, row_signature_length(row)));
    vec_each(step, &row->steps)
        key = hash_text(key, step->name);
    return key;
}

static struct total *total_for(struct merge *merge, uint64_t key, enum total_kind kind)
{
    struct total *total = table_get(&merge->totals, key);
    if (!total) {
        total = xcalloc(1, sizeof *total);
        *total = (struct total){.key = key, .kind = kind};
        table_put(&merge->totals, key, total);
    }
    return total;
}

static void move_to_own_arena(struct total *total, const struct shape *shape, void *item)
{
    struct arena *arena = arena_create();
    shape_detach(shape, item, arena);
    arena_release(total->arena);
    total->arena = arena;
}

static bool overflowed(const char *name, struct error *error)
{
    return error_usage(error, "%s: the sum is too large for a 64-bit count", name);
}

static bool add_row(struct merge *merge, struct source *source, const struct row *row,
                    enum total_kind kind, struct error *error)
{
    struct total *total = total_for(merge, row_key(source, row, kind), kind);
    table_put(&source->totals_by_id, row->id, total);
    struct arena *scratch = arena_create();
    total->row =
        row_add(scratch, total->arena ? &total->row : NULL, row, source->snapshot, source->origin);
    move_to_own_arena(total, &span_shape, &total->row);
    arena_release(scratch);

    if (!row_fits(&total->row))
        return overflowed(row->name, error);
    if (row->floor_ns >= 0 && row->figures.completed > 0) {
        total->floor_calls += row->figures.completed;
        if (__builtin_add_overflow(total->floor_sum_ns,
                                   (__int128)row->floor_ns * row->figures.completed,
                                   &total->floor_sum_ns))
            return overflowed(row->name, error);
    }
    return true;
}

static bool add_event(struct merge *merge, struct source *source, const struct event *event,
                      struct error *error)
{
    struct row like = {.name = event->name, .symbol = "", .module = event->module};
    struct total *total = total_for(merge, row_key(source, &like, TOTAL_EVENT), TOTAL_EVENT);
    struct arena *scratch = arena_create();
    total->event = event_add(scratch, total->arena ? &total->event : NULL, event,
                             source->snapshot->elapsed_ns);
    move_to_own_arena(total, &event_shape, &total->event);
    arena_release(scratch);
    return event_fits(&total->event) || overflowed(event->name, error);
}

static void add_tree(struct merge *merge, const struct source *source)
{
    const struct snapshot *snapshot = source->snapshot;
    struct path **paths = arena_new(source->scratch, struct path *, snapshot->tree.count);
    for (size_t i = 0; i < snapshot->tree.count; i++) {
        const struct tree_node *node = &snapshot->tree.items[i];
        const struct total *total = table_get(&source->totals_by_id, node->row_id);
        struct path *parent = node->parent < 0 ? NULL : paths[node->parent];
        paths[i] = parent;
        if (!total)
            continue;
        uint64_t key = hash_number(hash_number(0, parent ? parent->key : 0), total->key);
        struct path *path = table_get(&merge->paths, key);
        if (!path) {
            path = xcalloc(1, sizeof *path);
            *path = (struct path){key, parent, total, .depth = parent ? parent->depth + 1 : 0};
            table_put(&merge->paths, key, path);
        }
        path->node.calls = count_add(path->node.calls, node->calls);
        path->node.total_ns = count_add(path->node.total_ns, node->total_ns);
        path->node.self_ns = count_add(path->node.self_ns, node->self_ns);
        paths[i] = path;
    }
}

static int oldest_first(const void *a, const void *b)
{
    const struct open *first = a;
    const struct open *second = b;
    int order = COMPARE(second->call.age_ns, first->call.age_ns);
    order = order ? order : shape_compare(&open_call_shape, &first->call, &second->call);
    return order ? order
                 : COMPARE(first->total ? first->total->key : 0,
                           second->total ? second->total->key : 0);
}

static void add_open_calls(struct merge *merge, const struct source *source, struct arena *arena)
{
    VEC(struct open) all = {0};
    for (size_t i = 0; i < merge->open_count; i++)
        vec_push(&all, merge->open[i]);
    vec_each(call, &source->snapshot->open_calls) {
        struct open open = {*call, table_get(&source->totals_by_id, call->row_id)};
        open.call.origin = call->origin ? call->origin : source->origin;
        vec_push(&all, open);
    }
    vec_sort(&all, oldest_first);
    merge->open_count = all.count = MIN(all.count, OPEN_CALLS_KEPT);
    vec_each(open, &all)
        shape_detach(&open_call_shape, &open->call, arena);
    merge->open = arena_copy_vec(arena, &all);
    vec_finish(&all);
}

static const char *common_text(const char *a, const char *b)
{
    return strcmp(a, b) == 0 ? a : "(several)";
}

static void add_to_head(struct snapshot *sum, const struct snapshot *other)
{
    sum->taken_at_ns = MAX(sum->taken_at_ns, other->taken_at_ns);
    sum->elapsed_ns = count_add(sum->elapsed_ns, other->elapsed_ns);
    sum->merged = count_add(sum->merged, other->merged);
    sum->host.name = common_text(sum->host.name, other->host.name);
    sum->host.kernel = common_text(sum->host.kernel, other->host.kernel);
    sum->host.cpus = sum->host.cpus == other->host.cpus ? sum->host.cpus : UNKNOWN;
    sum->target.pid = sum->target.pid == other->target.pid ? sum->target.pid : UNKNOWN;
    sum->target.name = common_text(sum->target.name, other->target.name);
    sum->target.command = common_text(sum->target.command, other->target.command);
    sum->target.executable = common_text(sum->target.executable, other->target.executable);
    sum->target.exited &= other->target.exited;
    sum->target.process_count =
        (int)MIN(count_add(sum->target.process_count, other->target.process_count), INT32_MAX);
    sum->target.thread_count =
        (int)MIN(count_add(sum->target.thread_count, other->target.thread_count), INT32_MAX);
    sum->target.cpu_ns = count_add(sum->target.cpu_ns, other->target.cpu_ns);
    sum->target.stopped_ns = count_add(sum->target.stopped_ns, other->target.stopped_ns);
    sum->overhead.sites = MAX(sum->overhead.sites, other->overhead.sites);
    sum->overhead.cost_ns = count_add(sum->overhead.cost_ns, other->overhead.cost_ns);
    sum->overhead.share = MAX(sum->overhead.share, other->overhead.share);
    sum->overhead.limit = MAX(sum->overhead.limit, other->overhead.limit);
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        sum->lost[loss] = count_add(sum->lost[loss], other->lost[loss]);
}

/* A new snapshot with all of `from` but its lists. Its strings are still those of `from`. */
static struct snapshot *head_of(const struct snapshot *from)
{
    struct snapshot *head = snapshot_create();
    head->taken_at_ns = from->taken_at_ns;
    head->elapsed_ns = from->elapsed_ns;
    head->merged = MAX(from->merged, 1);
    head->host = from->host;
    head->target = from->target;
    head->overhead = from->overhead;
    head->notes = from->notes;
    memcpy(head->lost, from->lost, sizeof head->lost);
    return head;
}

static void replace_head(struct merge *merge, const struct source *source)
{
    struct snapshot *head = head_of(source->snapshot);
    if (merge->head)
        add_to_head(head, merge->head);
    const struct snapshot *earlier = merge->head ? merge->head : source->snapshot;
    TEXTS_ADD(source->scratch, head->notes, earlier->notes, source->snapshot->notes);
    shape_detach(&snapshot_shape, head, head->arena);
    add_open_calls(merge, source, head->arena);
    snapshot_release(merge->head);
    merge->head = head;
}

static const char *origin_of(struct arena *arena, const struct snapshot *snapshot)
{
    const char *origin = *snapshot->host.name ? snapshot->host.name : "unnamed host";
    if (snapshot->target.pid > 0)
        origin = arena_printf(arena, "%s pid %d", origin, snapshot->target.pid);
    if (snapshot->taken_at_ns >= 0)
        origin = arena_printf(arena, "%s saved %s", origin,
                              clock_format_iso(snapshot->taken_at_ns, 3).text);
    return origin;
}

bool merge_add(struct merge *merge, const struct snapshot *snapshot, struct error *error)
{
    struct source source = {.snapshot = snapshot, .scratch = arena_create()};
    source.origin = origin_of(source.scratch, snapshot);
    bool ok = true;
    vec_each(row, &snapshot->functions)
        ok = ok && add_row(merge, &source, row, TOTAL_FUNCTION, error);
    vec_each(row, &snapshot->spans)
        ok = ok && add_row(merge, &source, row, TOTAL_SPAN, error);
    vec_each(event, &snapshot->events)
        ok = ok && add_event(merge, &source, event, error);
    counter_sums_add(&merge->counters, snapshot);
    add_tree(merge, &source);
    replace_head(merge, &source);
    table_finish(&source.totals_by_id);
    arena_release(source.scratch);
    return ok && (merge->head->elapsed_ns < INT64_MAX || overflowed("elapsed_ns", error));
}

static int by_name(const void *a, const void *b)
{
    const struct total *first = *(struct total *const *)a;
    const struct total *second = *(struct total *const *)b;
    int order = COMPARE(first->kind, second->kind);
    if (!order)
        order = first->kind == TOTAL_EVENT ? strcmp(first->event.name, second->event.name)
                                           : strcmp(first->row.name, second->row.name);
    return order ? order : COMPARE(first->key, second->key);
}

static void put_totals(const struct merge *merge, struct snapshot *result)
{
    VEC(struct total *) totals = {0};
    table_each(entry, &merge->totals)
        vec_push(&totals, entry->value);
    vec_sort(&totals, by_name);
    VEC(struct row) rows = {0};
    VEC(struct event) events = {0};
    for (size_t i = 0; i < totals.count; i++) {
        struct total *total = totals.items[i];
        total->id = total->row.id = total->event.id = (uint32_t)i + 1;
        total->row.floor_ns =
            total->floor_calls ? (int64_t)(total->floor_sum_ns / total->floor_calls) : UNKNOWN;
        arena_keep(result->arena, total->arena);
        if (total->kind == TOTAL_EVENT)
            vec_push(&events, total->event);
        else
            vec_push(&rows, total->row);
        result->functions.count += total->kind == TOTAL_FUNCTION;
    }
    result->functions.items = arena_copy_vec(result->arena, &rows);
    result->spans.count = rows.count - result->functions.count;
    if (result->spans.count)
        result->spans.items = result->functions.items + result->functions.count;
    result->events.items = arena_copy_vec(result->arena, &events);
    result->events.count = events.count;
    vec_finish(&events);
    vec_finish(&rows);
    vec_finish(&totals);
}

static int parents_first(const void *a, const void *b)
{
    const struct path *first = *(struct path *const *)a;
    const struct path *second = *(struct path *const *)b;
    int order = COMPARE(first->depth, second->depth);
    return order ? order : COMPARE(first->key, second->key);
}

static void put_tree(const struct merge *merge, struct snapshot *result)
{
    VEC(struct path *) paths = {0};
    table_each(entry, &merge->paths)
        vec_push(&paths, entry->value);
    vec_sort(&paths, parents_first);
    struct tree_node *nodes = arena_new(result->arena, struct tree_node, paths.count);
    for (size_t i = 0; i < paths.count; i++) {
        struct path *path = paths.items[i];
        path->index = (int32_t)i;
        nodes[i] = path->node;
        nodes[i].parent = path->parent ? path->parent->index : -1;
        nodes[i].row_id = path->total->id;
    }
    result->tree.items = nodes;
    result->tree.count = paths.count;
    vec_finish(&paths);
}

const struct snapshot *merge_result(const struct merge *merge)
{
    struct snapshot *result = head_of(merge->head);
    arena_keep(result->arena, merge->head->arena);
    put_totals(merge, result);
    counter_sums_put(&merge->counters, result, (uint32_t)merge->totals.count + 1);
    put_tree(merge, result);
    struct open_call *calls = arena_new(result->arena, struct open_call, merge->open_count);
    for (size_t i = 0; i < merge->open_count; i++) {
        calls[i] = merge->open[i].call;
        calls[i].id = i + 1;
        calls[i].row_id = merge->open[i].total ? merge->open[i].total->id : 0;
    }
    result->open_calls.items = calls;
    result->open_calls.count = merge->open_count;
    return result;
}
