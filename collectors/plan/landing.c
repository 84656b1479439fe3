/* Finds where longjmp and its like have set the stack pointer and are about to jump. */
#include "collectors/plan/outline.h"
#include "collectors/plan/plan.h"

enum {
    MAX_FUNCTIONS = 16
};

struct walk {
    struct xrefs *xrefs;
    uint64_t functions[MAX_FUNCTIONS];
    size_t count;
    struct sites *sites;
    bool unfit;
};

static void add_function(struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->functions[i] == address)
            return;
    if (address && walk->count < MAX_FUNCTIONS)
        walk->functions[walk->count++] = address;
}

static void visit_node(struct walk *walk, const struct graph *graph, uint32_t index)
{
    const struct node *node = &graph->nodes.items[index];
    enum flow flow = node->instruction.flow;
    if (flow == FLOW_CALL)
        add_function(walk, xrefs_target(walk->xrefs, &node->instruction).callee.address);
    if ((flow != FLOW_RETURN && flow != FLOW_INDIRECT_JUMP) || node->stack.height != HEIGHT_UNKNOWN)
        return;
    struct site site = outline_site(graph, index, SITE_LEAVE, "a jump to an outer frame");
    site.frame_offset = flow == FLOW_RETURN ? 0 : -ISA_CALL_BYTES;
    walk->unfit |= !(node->instruction.traits & TRAIT_FIT);
    vec_push(walk->sites, site);
}

static void visit_function(struct walk *walk, uint64_t address)
{
    struct region region;
    if (!code_ask(&walk->xrefs->code, region_at, address, &region) || region.start != address)
        return;
    struct graph graph;
    graph_build(&graph, walk->xrefs, &region);
    for (uint32_t i = 0; i < graph.nodes.count; i++)
        if (graph.nodes.items[i].marks & NODE_REACHED)
            visit_node(walk, &graph, i);
    vec_each(departure, &graph.departures)
        if (departure->kind == DEPART_TAIL)
            add_function(walk, departure->target);
    graph_finish(&graph);
}

bool landings_find(struct xrefs *xrefs, uint64_t address, struct sites *sites)
{
    struct walk walk = {.xrefs = xrefs, .sites = sites};
    size_t before = sites->count;
    add_function(&walk, address);
    /* The nearest callees come first, and the search ends with the level that has the jump. */
    for (size_t next = 0; next < walk.count && sites->count == before;)
        for (size_t end = walk.count; next < end; next++)
            visit_function(&walk, walk.functions[next]);
    if (walk.unfit)
        sites->count = before;
    return sites->count > before;
}
