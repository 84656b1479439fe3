/* Works out what an entry site can know of the registers as its pass begins. */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_INSTRUCTIONS = 64
};

/* The registers that the caller is the last to write, on the straight way to the end of `way`. */
static register_set prepared_before(const struct snippet_work *work, const struct edge *way)
{
    register_set prepared = 0, written = 0;
    for (int i = 0; i < MAX_INSTRUCTIONS && way; i++) {
        if (way->from == NO_NODE)
            return way->to == 0 ? prepared | (register_set)~written : prepared;
        const struct instruction *instruction = &flow_node(work->flow, way->from)->instruction;
        register_set writes = instruction->writes;
        writes |= instruction_is_call(instruction) ? isa_result_registers() : 0;
        prepared |= work_is_foreign(work, way->from, NO_SNIPPET) ? writes & ~written : 0;
        written |= writes;
        way = flow_only_way_in(work->flow, way->from);
    }
    return prepared;
}

static bool stores(const struct snippet_work *work, uint32_t node)
{
    return flow_node(work->flow, node)->instruction.traits & TRAIT_STORES &&
           !instruction_is_call(&flow_node(work->flow, node)->instruction);
}

/* Notes what runs from one node up to another. False if it does not lead straight there. */
static bool follow(const struct snippet_work *work, uint32_t from, uint32_t to,
                   struct arrival *arrival)
{
    for (int i = 0; i < MAX_INSTRUCTIONS && from != to && from != NO_NODE; i++) {
        const struct node *node = flow_node(work->flow, from);
        if (node->instruction.flow != FLOW_NEXT)
            return !instruction_is_call(&node->instruction) &&
                   (node->taken == to || node->next == to);
        arrival->changed |= isa_dwarf_registers(node->instruction.writes);
        arrival->memory_differs |= stores(work, from);
        from = node->next;
    }
    return from == to;
}

/* GCC may schedule one of the snippet's stores before the marker at which it begins. */
static bool has_early_store(const struct snippet_work *work, const struct edge *way,
                            uint32_t snippet)
{
    for (int i = 0; i < MAX_INSTRUCTIONS && way && way->from != NO_NODE &&
                    flow_straight_on(work->flow, way->from) && !work_is_slow(work, way->from);
         i++) {
        if (work->owners[way->from] == snippet && stores(work, way->from))
            return true;
        way = flow_only_way_in(work->flow, way->from);
        way = way && *work_edge_marks(work, way) & EDGE_BEGINS ? NULL : way;
    }
    return false;
}

/* Whether a store of the caller's is still to come, before the snippet's next call or decision. */
static bool has_late_store(const struct snippet_work *work, uint32_t node, uint32_t snippet)
{
    bool has_store = false;
    for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
        const struct edge *way = flow_straight_on(work->flow, node);
        if (!way || work_is_slow(work, node))
            return has_store && work->owners[node] == snippet;
        has_store |= work->owners[node] != snippet && stores(work, node);
        node = way->to;
    }
    return has_store;
}

struct arrival work_arrival(const struct snippet_work *work, const struct edge *start,
                            uint32_t snippet, uint32_t site, bool is_before)
{
    const struct flow_graph *flow = work->flow;
    struct arrival arrival = {.address = flow_node(flow, start->to)->instruction.address};
    register_set prepared = (register_set)~0U;
    flow_each_in(way, flow, start->to)
        if (*work_edge_marks(work, way) & EDGE_BEGINS)
            prepared &= prepared_before(work, way);
    arrival.prepared = isa_dwarf_registers(prepared);
    arrival.memory_differs =
        has_early_store(work, start, snippet) || has_late_store(work, start->to, snippet);
    if (!follow(work, is_before ? site : start->to, is_before ? start->to : site, &arrival))
        arrival.changed = MACHINE_ALL_REGISTERS;
    return arrival;
}
