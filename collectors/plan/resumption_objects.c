/* Finds the object of each copy: the addresses that its state has in the host. */
#include "collectors/plan/resumption_work.h"

enum {
    MOST_ADDRESSES = 256,
    MOST_DISPATCH_INSTRUCTIONS = 12,
};

/* Gives the next node from `*address` on that is before `end`, and moves past it. */
static bool next_node(struct resumption_work *work, uint64_t *address, uint64_t end, uint32_t *node)
{
    while (*address < end && resumption_spend(work, 1)) {
        *node = graph_node_at(&work->flow->graph, (*address)++);
        if (*node != NO_NODE && work->flow->rank[*node] != NO_NODE)
            return true;
    }
    return false;
}

static void find_owners(struct resumption_work *work)
{
    uint32_t node = 0;
    for (size_t i = 0; i < work->flow->graph.nodes.count; i++)
        work->owners[i] = NO_COPY;
    for (uint32_t copy = 0; copy < work->request->count; copy++) {
        work->leaders[copy] = NO_COPY;
        snippet_each_range(range, &work->request->copies[copy])
            for (uint64_t at = range->start; next_node(work, &at, range->end, &node);)
                work->owners[node] = copy;
    }
}

static void join_copies(struct resumption_work *work, uint32_t a, uint32_t b)
{
    uint32_t first = MIN(work->leaders[a], work->leaders[b]);
    uint32_t second = MAX(work->leaders[a], work->leaders[b]);
    for (size_t copy = 0; first != second && copy < work->request->count; copy++)
        if (work->leaders[copy] == second)
            work->leaders[copy] = first;
}

static void add_address(struct resumption_work *work, struct value state, uint32_t copy)
{
    if (!state.symbol)
        return;
    if (work->leaders[copy] == NO_COPY)
        work->leaders[copy] = copy;
    vec_each(known, &work->addresses) {
        if (value_equals(known->value, state)) {
            join_copies(work, known->copy, copy);
            return;
        }
    }
    if (work->addresses.count < MOST_ADDRESSES)
        vec_push(&work->addresses, (struct state_address){state, copy});
    else
        work->steps_left = 0;
}

/* It is read once in each block. */
static void take_hint(struct resumption_work *work, const struct object_hint *hint)
{
    uint32_t node = 0;
    bool is_first = true;
    for (uint64_t at = hint->start; next_node(work, &at, hint->end, &node);) {
        if (work->owners[node] != hint->copy ||
            !(is_first || flow_node(work->flow, node)->marks & NODE_LABEL))
            continue;
        struct value state = values_at(&work->values, node, hint->base, (int64_t)hint->slot);
        if (hint->is_spilled)
            state = values_in_slot(&work->values, node, state);
        state.offset += (uint32_t)hint->displacement + work->request->frame->state_offset;
        add_address(work, state, hint->copy);
        is_first = false;
    }
}

static bool leads_to_dispatch(const struct flow_graph *flow, uint32_t node)
{
    const struct edge *way = NULL;
    for (int i = 0; i < MOST_DISPATCH_INSTRUCTIONS && (way = flow_straight_on(flow, node)); i++)
        node = way->to;
    return flow_node(flow, node)->marks & NODE_DISPATCH ||
           flow_node(flow, node)->instruction.flow == FLOW_BRANCH;
}

/* Where there is no hint: the body switches on its state at the line of its declaration. A
 * wrong guess does not stand, since the true switch then comes before any load of the "state". */
static void take_dispatch(struct resumption_work *work, uint32_t node)
{
    const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
    struct transfer transfer = transfer_of(instruction);
    if (!transfer.loads || transfer.bytes != 1 || !leads_to_dispatch(work->flow, node))
        return;
    const struct line_row *row = line_table_at(work->request->copies->lines, instruction->address);
    struct value state = values_at(&work->values, node, transfer.base, transfer.displacement);
    work->leader = work->leaders[work->owners[node]];
    if (row && row->line == work->request->line && !resumption_state_by(work, state.symbol))
        add_address(work, state, work->owners[node]);
}

void resumption_find_objects(struct resumption_work *work)
{
    find_owners(work);
    vec_each(hint, &work->request->hints)
        take_hint(work, hint);
    for (uint32_t rank = work->flow->first_usual; rank < work->flow->count; rank++)
        if (work->owners[work->flow->order[rank]] != NO_COPY)
            take_dispatch(work, work->flow->order[rank]);
}

const struct value *resumption_state_by(const struct resumption_work *work, uint32_t symbol)
{
    vec_each(address, &work->addresses)
        if (address->value.symbol == symbol && work->leaders[address->copy] == work->leader)
            return &address->value;
    return NULL;
}

/* A register points to the object where paths meet, if it does so on each of them. */
static void take_meeting(struct resumption_work *work, uint32_t node, int base)
{
    struct value met = values_at(&work->values, node, base, 0), state = {0};
    if (!met.symbol || resumption_state_by(work, met.symbol))
        return;
    flow_each_in(way, work->flow, node) {
        if (way->from == NO_NODE)
            return;
        struct value held = values_after(&work->values, way->from, base);
        if (value_equals(held, met))
            continue;
        const struct value *known = resumption_state_by(work, held.symbol);
        if (!known || (state.symbol && state.offset != met.offset + known->offset - held.offset))
            return;
        state = (struct value){met.symbol, met.offset + known->offset - held.offset};
    }
    add_address(work, state, work->leader);
}

/* And the other way round. */
static void take_ways_in(struct resumption_work *work, struct value state)
{
    int base = 0;
    uint32_t node = values_meeting_of(state, &base);
    if (node == NO_NODE || values_at(&work->values, node, base, 0).symbol != state.symbol)
        return;
    flow_each_in(way, work->flow, node) {
        struct value held = {0};
        if (way->from != NO_NODE)
            held = values_after(&work->values, way->from, base);
        if (!resumption_state_by(work, held.symbol))
            add_address(work, (struct value){held.symbol, held.offset + state.offset},
                        work->leader);
    }
}

bool resumption_settle_object(struct resumption_work *work)
{
    const struct flow_graph *flow = work->flow;
    vec_each(address, &work->addresses)
        if (work->leaders[address->copy] == work->leader &&
            resumption_state_by(work, address->value.symbol) != &address->value)
            return false;
    for (size_t i = 0; i < work->addresses.count; i++)
        if (work->leaders[work->addresses.items[i].copy] == work->leader)
            take_ways_in(work, work->addresses.items[i].value);
    for (uint32_t rank = flow->first_usual; rank < flow->count; rank++)
        for (int base = 0; base < MACHINE_PC && !flow_only_way_in(flow, flow->order[rank]); base++)
            take_meeting(work, flow->order[rank], base);
    return true;
}
