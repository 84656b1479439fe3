#include "collectors/plan/graph.h"

enum {
    MAX_UNWIND_QUESTIONS = 16384
};

void graph_build(struct graph *graph, struct atlas *atlas, const struct region *region)
{
    *graph = (struct graph){.atlas = atlas};
    if (!graph_add_part(graph, region))
        return;
    graph_decode_from(graph, region->start);
    if (!graph->nodes.count)
        return;
    graph_find_indirect_ways(graph);
    graph_trace_flow(graph);
}

void graph_finish(struct graph *graph)
{
    vec_each(part, &graph->parts)
        free(part->owners);
    vec_finish(&graph->parts);
    vec_finish(&graph->nodes);
    vec_finish(&graph->departures);
    vec_finish(&graph->unfollowed);
}

void graph_give_up(struct graph *graph, const char *doubt)
{
    if (!graph->partial)
        graph->doubt = doubt;
    graph->partial = true;
}

struct part *graph_part_at(const struct graph *graph, uint64_t address)
{
    vec_each(part, &graph->parts)
        if (address >= part->region.start && address < part->region.end)
            return part;
    return NULL;
}

uint32_t graph_node_at(const struct graph *graph, uint64_t address)
{
    const struct part *part = graph_part_at(graph, address);
    uint32_t owner = part ? part->owners[address - part->region.start] : 0;
    return owner && graph->nodes.items[owner - 1].instruction.address == address ? owner - 1
                                                                                 : NO_NODE;
}

uint32_t graph_node_before(const struct graph *graph, uint32_t node)
{
    const struct part *part = &graph->parts.items[graph->nodes.items[node].part];
    uint64_t offset = graph->nodes.items[node].instruction.address - part->region.start;
    return offset && part->owners[offset - 1] ? part->owners[offset - 1] - 1 : NO_NODE;
}

bool graph_has_one_way_in(const struct graph *graph, uint32_t node)
{
    const struct node *here = &graph->nodes.items[node];
    uint32_t way = here->first_way_in;
    return node != 0 && way != NO_NODE &&
           graph->nodes.items[way / 2].next_way_in[way % 2] == NO_NODE &&
           !(here->marks & (NODE_CASE | NODE_RESUMED)) &&
           !atlas_may_be_entered(graph->atlas, &graph->parts.items[here->part].region,
                                 here->instruction.address);
}

struct unwind_rule graph_unwind_at(struct graph *graph, uint64_t address)
{
    if (graph->parts.items[0].region.flags & SYMBOL_GO)
        return (struct unwind_rule){.base = UNWIND_NONE};
    if (graph->questions++ >= MAX_UNWIND_QUESTIONS) {
        graph_give_up(graph, "too intricate to follow");
        return (struct unwind_rule){.base = UNWIND_NONE};
    }
    return code_ask(&graph->atlas->code, unwind_at, address);
}
