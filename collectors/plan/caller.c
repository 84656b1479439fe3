/* Sees a return from the caller's side. */
#include "collectors/plan/outline.h"
#include "collectors/plan/plan.h"

static bool walk_to_emulated(const struct graph *graph, uint32_t call, struct site *site)
{
    const struct node *returned = &graph->nodes.items[call];
    int64_t offset = -ISA_CALL_BYTES;
    struct slack slack = {0};
    for (uint32_t index = returned->next; index != NO_NODE && graph_has_one_way_in(graph, index);) {
        const struct node *node = &graph->nodes.items[index];
        if (outline_is_emulated(node)) {
            *site = outline_site(graph, index, SITE_EXIT, "in the caller, just after the return");
            site->frame_offset = (int32_t)offset;
            return offset == site->frame_offset;
        }
        if (!slack_add(&slack, node))
            break;
        int32_t growth, after = isa_stack_after(&node->instruction, node->stack).height;
        if (isa_stack_growth(&node->instruction, &growth))
            offset += growth;
        else if (node->stack.height != HEIGHT_UNKNOWN && after != HEIGHT_UNKNOWN)
            offset += (int64_t)after - node->stack.height;
        else
            break;
        index = node->next;
    }
    return false;
}

static bool step_at_return(const struct graph *graph, uint32_t sequel, struct site *site)
{
    if (!graph_has_one_way_in(graph, sequel) ||
        !(graph->nodes.items[sequel].instruction.traits & TRAIT_FIT))
        return false;
    *site = outline_site(graph, sequel, SITE_EXIT, "in the caller, at the return address");
    site->frame_offset = -ISA_CALL_BYTES;
    return true;
}

bool caller_exit_find(struct xrefs *xrefs, uint64_t return_address, struct site *site)
{
    struct region region;
    if (!code_ask(&xrefs->code, region_at, return_address - 1, &region))
        return false;
    struct graph graph;
    graph_build(&graph, xrefs, &region);
    uint32_t sequel = graph_node_at(&graph, return_address);
    uint32_t call = sequel == NO_NODE ? NO_NODE : graph_node_before(&graph, sequel);
    bool found = false;
    if (call != NO_NODE && !graph.partial && !graph.hidden_ways) {
        const struct node *node = &graph.nodes.items[call];
        found = (node->marks & NODE_REACHED) && instruction_is_call(&node->instruction) &&
                node->next == sequel &&
                (walk_to_emulated(&graph, call, site) || step_at_return(&graph, sequel, site));
    }
    graph_finish(&graph);
    return found;
}
