/* Sites inside a function, at places that are known by other means than its control flow. */
#include "base/text.h"
#include "collectors/plan/outline.h"
#include "collectors/plan/plan.h"
#include "collectors/symbols/names.h"

static bool is_call_to(struct xrefs *xrefs, const struct instruction *instruction, const char *glob)
{
    struct callee callee = xrefs_target(xrefs, instruction).callee;
    struct region region = {0};
    if (callee.address)
        code_ask(&xrefs->code, region_at, callee.address, &region);
    const char *name =
        callee.import_slot ? code_ask(&xrefs->code, import_at, callee.import_slot) : region.name;
    char *readable = name ? name_for_display(name) : NULL;
    bool fits = readable && text_glob(glob, readable);
    free(readable);
    return fits;
}

/* The node that is to carry the probe, or NO_NODE. */
static uint32_t node_for(const struct graph *graph, uint32_t call, enum site_role role)
{
    uint32_t index = role == SITE_EXIT ? graph->nodes.items[call].next : call;
    if (index == NO_NODE || (role == SITE_EXIT && !graph_has_one_way_in(graph, index)))
        return NO_NODE;
    const struct node *node = &graph->nodes.items[index];
    bool has_frame = role != SITE_EXIT || node->stack.height != HEIGHT_UNKNOWN;
    return node->instruction.traits & TRAIT_FIT && has_frame ? index : NO_NODE;
}

void calls_to_find(struct xrefs *xrefs, uint64_t address, const char *glob, enum site_role role,
                   struct sites *sites)
{
    struct region region;
    if (!code_ask(&xrefs->code, region_at, address, &region))
        return;
    struct graph graph;
    graph_build(&graph, xrefs, &region);
    for (uint32_t i = 0; i < graph.nodes.count && !graph.doubt; i++) {
        const struct instruction *instruction = &graph.nodes.items[i].instruction;
        bool leads_away =
            instruction_is_call(instruction) ||
            (role == SITE_ENTRY && graph.nodes.items[i].taken == NO_NODE &&
             (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_INDIRECT_JUMP));
        if (!(graph.nodes.items[i].marks & NODE_REACHED) || !leads_away ||
            !is_call_to(xrefs, instruction, glob))
            continue;
        uint32_t index = node_for(&graph, i, role);
        if (index != NO_NODE)
            vec_push(sites, outline_site(&graph, index, role,
                                         role == SITE_EXIT ? "just after a call" : "at a call"));
    }
    graph_finish(&graph);
}

bool site_at_find(struct xrefs *xrefs, uint64_t function, uint64_t address, struct site *site)
{
    struct region region;
    if (!code_ask(&xrefs->code, region_at, function, &region))
        return false;
    struct graph graph;
    graph_build(&graph, xrefs, &region);
    uint32_t index = graph.doubt ? NO_NODE : graph_node_at(&graph, address);
    bool is_safe = index != NO_NODE && node_for(&graph, index, SITE_ENTRY) != NO_NODE;
    if (is_safe)
        *site = outline_site(&graph, index, SITE_ENTRY, "in inlined code");
    graph_finish(&graph);
    return is_safe;
}
