#include "collectors/plan/graph.h"

#include <string.h>

enum {
    MAX_QUESTIONS = 16384
};

static void decode(struct graph *graph, struct xrefs *xrefs, const struct region *region,
                   uint64_t dead_end)
{
    *graph = (struct graph){.xrefs = xrefs, .dead_end = dead_end};
    if (graph_add_part(graph, region) && graph_decode_from(graph, region->start) != NO_NODE)
        graph_find_indirect_ways(graph);
}

static bool is_cold(const struct part *part)
{
    return part->has_unwind && (!part->region.name || (part->region.flags & SYMBOL_FRAGMENT));
}

static bool have_one_owner(const struct part *a, const struct part *b)
{
    const char *name = a->region.name, *other = b->region.name;
    return name && other && strncmp(name, other, strcspn(name, ".") + 1) == 0;
}

/* A function has one cold fragment. A second right after it is another function's, taken in by way
 * of a label at the very end of the first, where compilers send what cannot happen. */
static uint64_t find_dead_end(const struct graph *graph)
{
    for (size_t i = 1; i < graph->parts.count; i++) {
        const struct part *cold = &graph->parts.items[i];
        const struct part *next = graph_part_at(graph, cold->region.end);
        if (next && next != graph->parts.items && is_cold(cold) && is_cold(next) &&
            !have_one_owner(cold, next) && xrefs_is_fragment(graph->xrefs, &cold->region))
            return cold->region.end;
    }
    return 0;
}

void graph_build(struct graph *graph, struct xrefs *xrefs, const struct region *region)
{
    decode(graph, xrefs, region, 0);
    uint64_t dead_end = find_dead_end(graph);
    if (dead_end) {
        graph_finish(graph);
        decode(graph, xrefs, region, dead_end);
    }
    if (graph->nodes.count)
        graph_trace_flow(graph);
}

void graph_finish(struct graph *graph)
{
    vec_each(part, &graph->parts)
        free(part->owners);
    vec_finish(&graph->parts);
    vec_finish(&graph->nodes);
    vec_finish(&graph->departures);
    vec_finish(&graph->table_jumps);
    vec_finish(&graph->table_cases);
    vec_finish(&graph->pads);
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

bool graph_ends_part(const struct graph *graph, uint64_t address)
{
    vec_each(part, &graph->parts)
        if (part->region.end == address)
            return true;
    return false;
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
           !xrefs_may_be_entered(graph->xrefs, &graph->parts.items[here->part].region,
                                 here->instruction.address);
}

bool graph_may_ask(struct graph *graph)
{
    if (graph->questions++ < MAX_QUESTIONS)
        return true;
    graph_give_up(graph, "too intricate to follow");
    return false;
}

struct unwind_rule graph_unwind_at(struct graph *graph, uint64_t address)
{
    if (graph->parts.items[0].region.flags & SYMBOL_GO)
        return (struct unwind_rule){.base = UNWIND_NONE};
    if (!graph_may_ask(graph))
        return (struct unwind_rule){.base = UNWIND_NONE};
    return code_ask(&graph->xrefs->code, unwind_at, address);
}
