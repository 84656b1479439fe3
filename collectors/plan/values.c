#include "collectors/plan/values.h"

#include "collectors/arch/transfers.h"

#include <string.h>

enum {
    REGISTERS = MACHINE_PC,
    PLACES = 256, /* the registers, and then stack slots */
    MOST_BLOCKS = 20000,
    MOST_STEPS = 2000000,
};

struct contents {
    struct value at[PLACES];
};

struct numbering {
    const struct flow_graph *flow;
    const struct values *values;
    struct contents **heads; /* before each node that starts a block, once it has been reached */
    bool *is_due;
    struct value slots[PLACES]; /* the address of each place that is one */
    size_t place_count, block_count, steps;
};

/* What `place` holds as paths meet before `node`, or once that has written to it. */
static struct value symbol_for(uint32_t node, bool is_written, size_t place)
{
    return (struct value){1 + (node * 2 + is_written) * PLACES + (uint32_t)place, 0};
}

static bool is_from_meeting(struct value value, uint32_t node)
{
    return value.symbol - symbol_for(node, false, 0).symbol < PLACES;
}

uint32_t values_meeting_of(struct value value, int *base)
{
    uint32_t node = (value.symbol - 1) / PLACES / 2;
    *base = (int)((value.symbol - 1) % PLACES);
    return node && is_from_meeting(value, node) && *base < REGISTERS ? node : NO_NODE;
}

static bool is_in_frame(const struct value *registers, struct value value)
{
    return value.symbol == registers[MACHINE_STACK_POINTER].symbol ||
           value.symbol == symbol_for(0, false, MACHINE_STACK_POINTER).symbol;
}

bool values_on_stack(const struct values *values, uint32_t node, struct value value)
{
    return is_in_frame(values->registers[node], value);
}

/* The place of the word at `address`, or 0. */
static size_t slot_at(struct numbering *numbering, struct value address, bool may_add)
{
    for (size_t place = REGISTERS; place < numbering->place_count; place++)
        if (value_equals(numbering->slots[place], address))
            return place;
    if (!may_add || numbering->place_count == PLACES)
        return 0;
    numbering->slots[numbering->place_count] = address;
    return numbering->place_count++;
}

static void store(struct numbering *numbering, struct contents *contents,
                  const struct transfer *transfer, struct value address)
{
    for (size_t place = REGISTERS; place < numbering->place_count; place++) {
        struct value slot = numbering->slots[place];
        if (slot.symbol == address.symbol && (slot.offset - address.offset < transfer->bytes ||
                                              address.offset - slot.offset < MACHINE_WORD))
            contents->at[place] = (struct value){0};
    }
    size_t place = transfer->word == NO_REGISTER ? 0 : slot_at(numbering, address, true);
    if (place)
        contents->at[place] = contents->at[transfer->word];
}

static void execute(struct numbering *numbering, uint32_t node, struct contents *contents)
{
    const struct values *values = numbering->values;
    memcpy(values->registers[node], contents->at, sizeof values->registers[node]);
    struct transfer transfer = transfer_of(&flow_node(numbering->flow, node)->instruction);
    struct value address = {0};
    if (transfer.base != NO_REGISTER)
        address = values_at(values, node, transfer.base, transfer.displacement);
    bool is_in_slot = address.symbol && is_in_frame(contents->at, address);
    if (is_in_slot && transfer.stores)
        store(numbering, contents, &transfer, address);
    for (size_t place = 0; place < REGISTERS; place++)
        if (transfer.changes >> place & 1)
            contents->at[place] = symbol_for(node, true, place);
    if (transfer.target != NO_REGISTER)
        contents->at[transfer.target] = values_at(values, node, transfer.source, transfer.addend);
    if (!is_in_slot || !transfer.loads || transfer.word == NO_REGISTER)
        return;
    size_t place = slot_at(numbering, address, false);
    if (place && contents->at[place].symbol)
        contents->at[transfer.word] = contents->at[place];
}

/* Places that are the same distance apart on both paths stay so. */
static struct value meet(uint32_t node, const struct contents *a, const struct contents *b,
                         size_t place)
{
    struct value first = a->at[place], second = b->at[place];
    if (!first.symbol || !second.symbol)
        return (struct value){0};
    if (value_equals(first, second) && !is_from_meeting(first, node))
        return first;
    for (size_t other = 0; other < MIN(place, REGISTERS); other++) {
        uint32_t distance = first.offset - a->at[other].offset;
        if (a->at[other].symbol == first.symbol && b->at[other].symbol == second.symbol &&
            second.offset - b->at[other].offset == distance)
            return (struct value){symbol_for(node, false, other).symbol, distance};
    }
    return symbol_for(node, false, place);
}

static void arrive(struct numbering *numbering, uint32_t node, const struct contents *contents)
{
    struct contents *head = numbering->heads[node], joined = *contents;
    bool is_meeting = head && !flow_only_way_in(numbering->flow, node);
    for (size_t place = 0; is_meeting && place < numbering->place_count; place++)
        joined.at[place] = meet(node, head, contents, place);
    numbering->steps++;
    if (head ? memcmp(head, &joined, sizeof joined) == 0 : ++numbering->block_count > MOST_BLOCKS)
        return;
    numbering->heads[node] = head ? head : xcalloc(1, sizeof *head);
    *numbering->heads[node] = joined;
    numbering->is_due[node] = true;
}

/* NULL if the node starts a block. */
static const struct edge *way_within_block(const struct flow_graph *flow, uint32_t node)
{
    const struct edge *way = flow_only_way_in(flow, node);
    return way && way->kind == EDGE_NEXT ? way : NULL;
}

static void run_block(struct numbering *numbering, uint32_t node)
{
    struct contents contents = *numbering->heads[node];
    for (uint32_t next = NO_NODE; node != NO_NODE; node = next, next = NO_NODE) {
        execute(numbering, node, &contents);
        numbering->steps++;
        if (numbering->values->landings[node] != NO_NODE)
            arrive(numbering, numbering->values->landings[node], &contents);
        flow_each_out(way, numbering->flow, node) {
            if (way == way_within_block(numbering->flow, way->to))
                next = way->to;
            else
                arrive(numbering, way->to, &contents);
        }
    }
}

static void find_landings(struct numbering *numbering)
{
    const struct graph *graph = &numbering->flow->graph;
    for (size_t node = 0; node < graph->nodes.count; node++)
        numbering->values->landings[node] = NO_NODE;
    vec_each(pad, &graph->pads) {
        for (uint64_t at = pad->start; at < pad->end && numbering->steps++ < MOST_STEPS; at++) {
            uint32_t node = graph_node_at(graph, at);
            if (node != NO_NODE && instruction_is_call(&graph->nodes.items[node].instruction))
                numbering->values->landings[node] = graph_node_at(graph, pad->address);
        }
    }
}

/* Runs the blocks that are due, the usual ones first. False if there were none. */
static bool sweep(struct numbering *numbering)
{
    const struct flow_graph *flow = numbering->flow;
    bool has_run = false;
    for (uint32_t i = 0; i < flow->count && numbering->steps < MOST_STEPS; i++) {
        uint32_t node = flow->order[(flow->first_usual + i) % flow->count];
        if (!numbering->is_due[node])
            continue;
        numbering->is_due[node] = false;
        run_block(numbering, node);
        has_run = true;
    }
    numbering->steps += flow->count / PLACES;
    return has_run;
}

bool values_find(struct values *values, const struct flow_graph *flow)
{
    size_t count = flow->graph.nodes.count;
    struct numbering *numbering = xcalloc(1, sizeof *numbering);
    *numbering = (struct numbering){flow, values, xcalloc(count, sizeof(struct contents *)),
                                    xcalloc(count, sizeof(bool)), .place_count = REGISTERS};
    *values = (struct values){xcalloc(count, sizeof *values->registers),
                              xcalloc(count, sizeof *values->landings), numbering};
    find_landings(numbering);
    struct contents first = {0};
    for (size_t place = 0; place < REGISTERS; place++)
        first.at[place] = symbol_for(0, false, place);
    arrive(numbering, 0, &first);
    while (sweep(numbering))
        continue;
    return numbering->steps < MOST_STEPS && numbering->block_count <= MOST_BLOCKS;
}

struct value values_after(const struct values *values, uint32_t node, int base)
{
    struct transfer transfer = transfer_of(&flow_node(values->numbering->flow, node)->instruction);
    if (transfer.target == base)
        return values_at(values, node, transfer.source, transfer.addend);
    return transfer.changes >> base & 1 ? symbol_for(node, true, (size_t)base)
                                        : values_at(values, node, base, 0);
}

struct value values_in_slot(const struct values *values, uint32_t node, struct value address)
{
    struct numbering *numbering = values->numbering;
    size_t place = slot_at(numbering, address, false);
    if (!place || !values->registers[node][MACHINE_STACK_POINTER].symbol)
        return (struct value){0};
    uint32_t at = node;
    for (; !numbering->heads[at] && numbering->steps < MOST_STEPS; numbering->steps++)
        at = way_within_block(numbering->flow, at)->from;
    if (!numbering->heads[at])
        return (struct value){0};
    struct contents contents = *numbering->heads[at];
    for (; at != node; at = flow_node(numbering->flow, at)->next)
        execute(numbering, at, &contents);
    return contents.at[place];
}

void values_finish(struct values *values)
{
    struct numbering *numbering = values->numbering;
    if (!numbering)
        return;
    for (size_t node = 0; node < numbering->flow->graph.nodes.count; node++)
        free(numbering->heads[node]);
    free(numbering->heads);
    free(numbering->is_due);
    free(numbering);
    free(values->registers);
    free(values->landings);
}
