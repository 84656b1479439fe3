#include "collectors/plan/flow.h"

enum {
    MAX_EDGES = 1 << 20
};

struct nodes VEC_OF(uint32_t);

static void add_edge(struct flow_graph *flow, uint32_t from, uint32_t to, enum edge_kind kind)
{
    if (to != NO_NODE && (flow_node(flow, to)->marks & NODE_REACHED) &&
        flow->edges.count < MAX_EDGES)
        vec_push(&flow->edges, (struct edge){from, to, kind, NULL});
}

static uint64_t table_of(const struct graph *graph, uint32_t jump)
{
    vec_each(use, &graph->table_jumps)
        if (use->node == jump)
            return use->table;
    return 0;
}

/* A table of unknown length has been read on into the next, whose entries are none of its cases. */
static uint64_t room_of(const struct graph *graph, uint64_t table)
{
    uint64_t room = UINT64_MAX;
    vec_each(use, &graph->table_jumps)
        if (use->table > table)
            room = MIN(room, use->table - table);
    return room;
}

/* A jump whose table is not known may go to any case. */
static void add_cases(struct flow_graph *flow, uint32_t jump, const struct nodes *cases,
                      uint32_t *last_jump_to)
{
    uint64_t table = table_of(&flow->graph, jump);
    uint64_t room = room_of(&flow->graph, table);
    size_t before = flow->edges.count;
    vec_each(entry, &flow->graph.table_cases) {
        if (entry->table != table || entry->offset >= room || last_jump_to[entry->node] == jump + 1)
            continue;
        last_jump_to[entry->node] = jump + 1;
        add_edge(flow, jump, entry->node, EDGE_CASE);
    }
    if (flow->edges.count == before)
        vec_each(node, cases)
            add_edge(flow, jump, *node, EDGE_CASE);
}

/* The graph lets a call go on if the stack fits, which suffices for a function's own sites. */
static bool goes_on(struct graph *graph, const struct node *node)
{
    return node->instruction.flow != FLOW_CALL || !(node->marks & NODE_COMES_BACK) ||
           !graph_may_ask(graph) || !xrefs_cannot_return(graph->xrefs, node->instruction.target);
}

static void add_edges(struct flow_graph *flow)
{
    struct graph *graph = &flow->graph;
    uint32_t count = (uint32_t)graph->nodes.count;
    struct nodes cases = {0};
    for (uint32_t i = 0; i < count; i++)
        if (flow_node(flow, i)->marks & NODE_CASE)
            vec_push(&cases, i);
    uint32_t *last_jump_to = xcalloc(count, sizeof *last_jump_to);
    for (uint32_t i = 0; i < count; i++) {
        const struct node *node = flow_node(flow, i);
        flow->first_out[i] = (uint32_t)flow->edges.count;
        if (!(node->marks & NODE_REACHED) || flow->edges.count == MAX_EDGES)
            continue;
        if (goes_on(graph, node))
            add_edge(flow, i, node->next, EDGE_NEXT);
        add_edge(flow, i, node->taken, EDGE_TAKEN);
        if (node->marks & NODE_DISPATCH)
            add_cases(flow, i, &cases, last_jump_to);
    }
    flow->first_out[count] = (uint32_t)flow->edges.count;
    for (uint32_t i = 0; i < count; i++)
        if (i == 0 || (flow_node(flow, i)->marks & NODE_RESUMED))
            add_edge(flow, NO_NODE, i, EDGE_START);
    free(last_jump_to);
    vec_finish(&cases);
}

/* Appends the nodes that `root` leads to, each after its successors. */
static void add_postorder(struct flow_graph *flow, uint32_t root, uint32_t *next_out)
{
    struct nodes path = {0};
    if (flow->rank[root] == NO_NODE)
        vec_push(&path, root);
    while (path.count) {
        uint32_t node = path.items[path.count - 1];
        flow->rank[node] = 0;
        /* The last edge first, so that the order is the compiler's where it can be. */
        uint32_t end = flow->first_out[node + 1] - next_out[node]++;
        if (end == flow->first_out[node]) {
            flow->order[flow->count++] = node;
            path.count--;
        } else if (flow->rank[flow->edges.items[end - 1].to] == NO_NODE) {
            vec_push(&path, flow->edges.items[end - 1].to);
        }
    }
    vec_finish(&path);
}

static void sort_nodes(struct flow_graph *flow)
{
    size_t count = flow->graph.nodes.count;
    uint32_t *next_out = xcalloc(count, sizeof *next_out);
    for (size_t i = 0; i < count; i++)
        flow->rank[i] = NO_NODE;
    add_postorder(flow, 0, next_out);
    uint32_t usual = flow->count;
    vec_each(edge, &flow->edges)
        if (edge->kind == EDGE_START)
            add_postorder(flow, edge->to, next_out);
    free(next_out);
    flow->first_usual = flow->count - usual;
    for (uint32_t i = 0; i < flow->count; i++)
        flow->rank[flow->order[i]] = flow->count - 1 - i;
    for (uint32_t i = 0; i < count; i++)
        if (flow->rank[i] != NO_NODE)
            flow->order[flow->rank[i]] = i;
    vec_each(edge, &flow->edges) {
        if (edge->from != NO_NODE && flow->rank[edge->from] == NO_NODE)
            continue;
        edge->next_in = flow->first_in[edge->to];
        flow->first_in[edge->to] = edge;
    }
}

struct flow_graph *flow_create(struct xrefs *xrefs, uint64_t function)
{
    struct region region;
    if (!code_ask(&xrefs->code, region_at, function, &region) || region.start != function)
        return NULL;
    struct flow_graph *flow = xcalloc(1, sizeof *flow);
    graph_build(&flow->graph, xrefs, &region);
    size_t count = flow->graph.nodes.count;
    flow->first_out = xcalloc(count + 1, sizeof *flow->first_out);
    flow->first_in = xcalloc(count + 1, sizeof(const struct edge *));
    flow->order = xcalloc(count + 1, sizeof *flow->order);
    flow->rank = xcalloc(count + 1, sizeof *flow->rank);
    if (count && !flow->graph.partial)
        add_edges(flow);
    if (!count || flow->graph.partial || flow->edges.count == MAX_EDGES) {
        flow_destroy(flow);
        return NULL;
    }
    sort_nodes(flow);
    return flow;
}

void flow_destroy(struct flow_graph *flow)
{
    if (!flow)
        return;
    graph_finish(&flow->graph);
    vec_finish(&flow->edges);
    free(flow->first_out);
    free(flow->first_in);
    free(flow->order);
    free(flow->rank);
    free(flow);
}

const struct edge *flow_only_way_in(const struct flow_graph *flow, uint32_t node)
{
    const struct edge *first = flow->first_in[node];
    return first && !first->next_in && first->from != NO_NODE ? first : NULL;
}

const struct edge *flow_straight_on(const struct flow_graph *flow, uint32_t node)
{
    return flow_node(flow, node)->instruction.flow == FLOW_NEXT &&
                   flow->first_out[node] < flow->first_out[node + 1]
               ? &flow->edges.items[flow->first_out[node]]
               : NULL;
}
