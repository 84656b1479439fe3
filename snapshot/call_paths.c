#include "snapshot/call_paths.h"

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/sampling.h"
#include "snapshot/stats.h"

static struct call_path path_of(const struct tree_node *node, const struct sampling *sampling)
{
    struct call_path path = {estimate_exact((double)node->calls),
                             estimate_exact((double)node->total_ns),
                             estimate_exact((double)node->self_ns), (double)node->self_ns};
    if (!sampling || !sampling->sampled || node->total_ns < 0)
        return path;
    const struct figures part = {.completed = node->calls, .total_ns = node->total_ns};
    double share =
        node->calls > 0 ? (double)node->calls / (double)MAX(sampling->seen_calls, node->calls) : 0;
    path.calls = sampling_part_calls(sampling, node->calls);
    path.total_ns = estimate_add(sampling_part_time_ns(sampling, &part),
                                 estimate_exact((double)sampling->found.total_ns * share));
    if (sampling->time_ns.value < 0)
        path.total_ns.value = UNKNOWN;
    return path;
}

/* A caller's measured self time takes in the calls that its sampled callees were not seen in. */
static void find_self_time(struct call_path *path, struct estimate callees_ns)
{
    if (!path->total_ns.sampled && !callees_ns.sampled)
        return;
    path->rest_ns = MAX(estimate_shown(path->total_ns) - MAX(estimate_shown(callees_ns), 0), 0);
    if (callees_ns.value < 0)
        path->self_ns = estimate_between(UNKNOWN, UNKNOWN);
    else
        path->self_ns =
            estimate_between(path->rest_ns, path->total_ns.value < 0 ? UNKNOWN : path->rest_ns);
}

struct call_path *call_paths_estimate(struct arena *arena, const struct tree_node *seen,
                                      const struct snapshot *now, const struct snapshot *before)
{
    size_t count = now->tree.count;
    struct call_path *paths = arena_new(arena, struct call_path, count);
    struct estimate *callees_ns = arena_new(arena, struct estimate, count);
    struct table by_row = {0};
    /* Backwards, so that a node's callees come before it. */
    for (size_t i = count; i-- > 0;) {
        const struct row *row = snapshot_row(now, seen[i].row_id);
        struct sampling *sampling = table_get(&by_row, seen[i].row_id);
        if (!sampling && row && row_is_sampled(row)) {
            sampling = arena_new(arena, struct sampling, 1);
            *sampling = row_sampling(row, now, before);
            table_put(&by_row, row->id, sampling);
        }
        paths[i] = path_of(&seen[i], sampling);
        find_self_time(&paths[i], callees_ns[i]);
        if (seen[i].parent >= 0)
            callees_ns[seen[i].parent] =
                estimate_add(callees_ns[seen[i].parent], paths[i].total_ns);
    }
    table_finish(&by_row);
    return paths;
}
