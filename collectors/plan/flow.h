/* A function's graph as a list of edges, switch cases included, with its nodes in order. */
#pragma once

#include "collectors/plan/graph.h"

enum edge_kind {
    EDGE_NEXT,
    EDGE_TAKEN,
    EDGE_CASE,
    EDGE_START, /* from a caller or the unwinder: `from` is NO_NODE */
};

struct edge {
    uint32_t from, to;
    enum edge_kind kind;
    const struct edge *next_in; /* another with the same `to`, or NULL */
};

struct flow_graph {
    struct graph graph;
    VEC(struct edge) edges;       /* by `from` */
    uint32_t *first_out;          /* for each node, and one more */
    const struct edge **first_in; /* for each node */
    /* Reverse postorder: a node comes after those that lead to it, but for the jumps of loops. */
    uint32_t *order, *rank;
    uint32_t count;       /* of the nodes that can be reached */
    uint32_t first_usual; /* the ranks below this are reached only by way of an exception */
};

/* NULL if there may be code or jumps that the graph lacks. */
struct flow_graph *flow_create(struct xrefs *xrefs, uint64_t function);
void flow_destroy(struct flow_graph *flow);

static inline const struct node *flow_node(const struct flow_graph *flow, uint32_t node)
{
    return &flow->graph.nodes.items[node];
}

static inline bool flow_goes_back(const struct flow_graph *flow, const struct edge *edge)
{
    return edge->from != NO_NODE && flow->rank[edge->to] <= flow->rank[edge->from];
}

/* The edge into `node` if there is certainly no other, or else NULL. */
const struct edge *flow_only_way_in(const struct flow_graph *flow, uint32_t node);
/* The edge out of an instruction that simply goes on to the next, or else NULL. */
const struct edge *flow_straight_on(const struct flow_graph *flow, uint32_t node);

/* These declare `way`, a pointer to each edge in turn. */
#define flow_each_out(way, flow, node)                                           \
    for (const struct edge *way = (flow)->edges.items + (flow)->first_out[node]; \
         (way) < (flow)->edges.items + (flow)->first_out[(node) + 1]; (way)++)
#define flow_each_in(way, flow, node) \
    for (const struct edge *way = (flow)->first_in[node]; way; (way) = (way)->next_in)
