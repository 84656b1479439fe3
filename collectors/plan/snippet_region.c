/*
 * Follows passes from where they begin, through the snippets' instructions and short runs of the
 * host's. A time is honest if that takes in all of a snippet's calls and loops, and none of the
 * host's.
 */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_FOREIGN_RUN = 20, /* as many as a moved site may leave out */
    MAX_STRAY_INSTRUCTIONS = 20,
};

static bool begins_pass(const struct snippet_work *work, const struct edge *way)
{
    return *work_edge_marks(work, way) & EDGE_BEGINS;
}

struct flood {
    struct snippet_work *work;
    uint8_t *allowance; /* for each node: 1 + how many more of the host's may follow; 0: not met */
    uint32_t *passes;   /* for each node: the snippet whose pass met it */
    struct node_list open;
};

static void arrive(struct flood *flood, uint32_t node, uint8_t allowance, uint32_t snippet)
{
    const struct snippet_work *work = flood->work;
    if (work->owners[node] != NO_SNIPPET)
        allowance = MAX_FOREIGN_RUN + 1;
    else if (work_is_slow(work, node) || !allowance--)
        return;
    if (allowance <= flood->allowance[node])
        return;
    flood->allowance[node] = allowance;
    flood->passes[node] = snippet;
    vec_push(&flood->open, node);
}

static void flood_forward(struct flood *flood)
{
    struct snippet_work *work = flood->work;
    vec_each(start, &work->starts)
        if (begins_pass(work, start->edge))
            arrive(flood, start->edge->to, MAX_FOREIGN_RUN + 1, start->snippet);
    while (flood->open.count && work_step(work)) {
        uint32_t node = flood->open.items[--flood->open.count];
        flow_each_out(way, work->flow, node) {
            if (begins_pass(work, way) ||
                (flow_goes_back(work->flow, way) && !work_is_own_loop(work, way, NO_SNIPPET, NULL)))
                continue;
            arrive(flood, way->to, flood->allowance[node], flood->passes[node]);
        }
    }
}

static void join_region(struct flood *flood, uint32_t node)
{
    if (flood->allowance[node] && !(flood->work->marks[node] & WORK_REGION)) {
        flood->work->marks[node] |= WORK_REGION;
        vec_push(&flood->open, node);
    }
}

/* Keeps only those of the host's instructions that lead on to a snippet's. */
static void mark_region(struct flood *flood)
{
    struct snippet_work *work = flood->work;
    const struct flow_graph *flow = work->flow;
    flood->open.count = 0;
    for (uint32_t rank = 0; rank < flow->count; rank++)
        if (work->owners[flow->order[rank]] != NO_SNIPPET)
            join_region(flood, flow->order[rank]);
    while (flood->open.count) {
        uint32_t node = flood->open.items[--flood->open.count];
        flow_each_in(way, flow, node)
            if (way->from != NO_NODE && !begins_pass(work, way) &&
                (!flow_goes_back(flow, way) || work_is_own_loop(work, way, NO_SNIPPET, NULL)))
                join_region(flood, way->from);
    }
}

static void check_loops(struct flood *flood, uint32_t node)
{
    struct snippet_work *work = flood->work;
    flow_each_out(way, work->flow, node) {
        if (!flow_goes_back(work->flow, way) || begins_pass(work, way) ||
            !(work->marks[way->to] & WORK_REGION))
            continue;
        struct node_list members = {0};
        if (!work_is_own_loop(work, way, NO_SNIPPET, &members))
            work_limit(work, flood->passes[node], SNIPPET_MIXED);
        vec_each(member, &members)
            work->marks[*member] |= WORK_OWN_LOOP;
        vec_finish(&members);
    }
}

/* Clang gives no line to a call that it has merged from two places, one of which may be ours. */
static bool leads_to_merged_call(const struct snippet_work *work, uint32_t node)
{
    const struct flow_graph *flow = work->flow;
    for (int i = 0; i < MAX_FOREIGN_RUN && !work_is_foreign(work, node, NO_SNIPPET); i++) {
        if (work_is_slow(work, node))
            return work->owners[node] == NO_SNIPPET;
        if (flow->first_out[node + 1] != flow->first_out[node] + 1)
            break;
        node = flow->edges.items[flow->first_out[node]].to;
    }
    return false;
}

static void check_ways_out(struct flood *flood, uint32_t node)
{
    struct snippet_work *work = flood->work;
    flow_each_out(way, work->flow, node)
        if (!(work->marks[way->to] & WORK_REGION) && leads_to_merged_call(work, way->to))
            work_limit(work, flood->passes[node], SNIPPET_MIXED);
}

/* Whether leaving a snippet's instruction out of the time would matter. */
static bool is_weighty(struct snippet_work *work, uint32_t node)
{
    const struct flow_graph *flow = work->flow;
    const struct node *here = flow_node(flow, node);
    bool goes_on = flow->first_out[node] < flow->first_out[node + 1];
    if (work_is_slow(work, node))
        return goes_on;
    if (here->instruction.flow == FLOW_JUMP && here->taken == NO_NODE)
        return true;
    flow_each_out(way, flow, node)
        if (flow_goes_back(flow, way) && work_is_own_loop(work, way, NO_SNIPPET, NULL))
            return true;
    return false;
}

static void check_strays(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    /* For each snippet: its instructions outside the region, less those inside. */
    int64_t *excess = xcalloc(work->request->count, sizeof *excess);
    for (uint32_t rank = flow->first_usual; rank < flow->count; rank++) {
        uint32_t node = flow->order[rank], owner = work->owners[node];
        if (owner == NO_SNIPPET)
            continue;
        bool is_stray = !(work->marks[node] & WORK_REGION);
        excess[owner] += is_stray ? 1 : -1;
        if (is_stray && is_weighty(work, node))
            work_limit(work, owner, SNIPPET_MIXED);
    }
    for (uint32_t i = 0; i < work->request->count; i++)
        if (excess[i] > MAX_STRAY_INSTRUCTIONS)
            work_limit(work, i, SNIPPET_MIXED);
    free(excess);
}

void work_find_region(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    size_t count = flow->graph.nodes.count;
    struct flood flood = {work, xcalloc(count, sizeof *flood.allowance),
                          .passes = xcalloc(count, sizeof *flood.passes)};
    flood_forward(&flood);
    mark_region(&flood);
    for (uint32_t rank = 0; rank < flow->count; rank++) {
        if (work->marks[flow->order[rank]] & WORK_REGION) {
            check_loops(&flood, flow->order[rank]);
            check_ways_out(&flood, flow->order[rank]);
        }
    }
    vec_each(departure, &flow->graph.departures)
        if (departure->kind == DEPART_POINTER && work->marks[departure->node] & WORK_REGION)
            work_limit(work, flood.passes[departure->node], SNIPPET_UNTIMED);
    vec_each(start, &work->starts)
        if (!(work->marks[start->edge->to] & WORK_REGION))
            work_limit(work, start->snippet, SNIPPET_MIXED);
    check_strays(work);
    vec_finish(&flood.open);
    free(flood.allowance);
    free(flood.passes);
}
