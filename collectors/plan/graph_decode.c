/* Decodes a function by following its direct control flow. */
#include "collectors/plan/graph.h"

enum {
    MAX_PARTS = 32,
    MAX_PART_BYTES = 1 << 22,
    MAX_NODES = 200000,
    MAX_PADDING_INSTRUCTIONS = 64,
    MAX_GLANCE_INSTRUCTIONS = 48,
};

struct part *graph_add_part(struct graph *graph, const struct region *region)
{
    bool overlaps = false;
    vec_each(part, &graph->parts)
        overlaps |= region->start < part->region.end && part->region.start < region->end;
    if (overlaps || region->end <= region->start) {
        graph_give_up(graph, "its bounds are unclear");
        return NULL;
    }
    if (graph->parts.count == MAX_PARTS) {
        graph_give_up(graph, "too intricate to follow");
        return NULL;
    }
    struct part part = {.region = *region};
    part.region.end = region->start + MIN(region->end - region->start, (uint64_t)MAX_PART_BYTES);
    if (part.region.end != region->end)
        graph_give_up(graph, "too large to follow");
    part.owners = xcalloc(part.region.end - region->start, sizeof(*part.owners));
    vec_push(&graph->parts, part);
    struct part *added = &graph->parts.items[graph->parts.count - 1];
    added->has_unwind = graph_unwind_at(graph, region->start).base != UNWIND_NONE;
    return added;
}

static bool claim_bytes(struct graph *graph, struct part *part, const struct instruction *decoded)
{
    uint32_t *owners = part->owners + (decoded->address - part->region.start);
    if (decoded->length > part->region.end - decoded->address)
        return false;
    for (size_t i = 0; i < decoded->length; i++)
        if (owners[i])
            return false;
    for (size_t i = 0; i < decoded->length; i++)
        owners[i] = (uint32_t)graph->nodes.count + 1;
    return true;
}

/* Rust, and C built without a PLT, go through the GOT even to functions of their own file. */
static void see_through_slot(const struct code *code, struct instruction *instruction)
{
    bool call = instruction->flow == FLOW_INDIRECT_CALL;
    uint64_t target;
    if ((call || instruction->flow == FLOW_INDIRECT_JUMP) &&
        code_ask(code, constant_at, isa_fixed_slot(instruction), &target) && target) {
        instruction->flow = call ? FLOW_CALL : FLOW_JUMP;
        instruction->target = target;
    }
}

static void put_in_context(const struct xrefs *xrefs, const struct region *region,
                           struct instruction *instruction)
{
    const struct code *code = &xrefs->code;
    /* The kernel gives an address one semaphore, so an event's probe would clash with ours. */
    bool event = (instruction->traits & TRAIT_PADDING) && (instruction->traits & TRAIT_FIT) &&
                 code_ask(code, is_event, instruction->address);
    if (event || (xrefs->avoids_calls && instruction_is_call(instruction)))
        instruction->traits &= ~(TRAIT_FIT | TRAIT_EMULATED);
    /* In Go a nil pointer is an everyday way for a call to end. */
    if ((region->flags & SYMBOL_GO) && (instruction->traits & TRAIT_FOLLOWS_POINTER))
        instruction->traits &= ~TRAIT_CHEAP;
    see_through_slot(code, instruction);
    isa_see_through_thunk(code, instruction);
    isa_see_through_raise(code, instruction);
}

/* The node at `address`, which is in a part; a new one is left to be followed. */
static uint32_t reach(struct graph *graph, uint64_t address)
{
    uint32_t known = graph_node_at(graph, address);
    if (known != NO_NODE)
        return known;
    if (graph->nodes.count == MAX_NODES) {
        graph_give_up(graph, "too large to follow");
        return NO_NODE;
    }
    const struct code *code = &graph->xrefs->code;
    struct part *part = graph_part_at(graph, address);
    struct node node = {
        .next = NO_NODE,
        .taken = NO_NODE,
        .first_way_in = NO_NODE,
        .part = (uint8_t)(part - graph->parts.items),
    };
    if (!isa_decode(code, address, &node.instruction)) {
        graph_give_up(graph, "some of its code cannot be decoded");
        return NO_NODE;
    }
    put_in_context(graph->xrefs, &part->region, &node.instruction);
    if (!claim_bytes(graph, part, &node.instruction)) {
        graph_give_up(graph, "its instructions overlap, or data lies among them");
        return NO_NODE;
    }

    uint32_t index = (uint32_t)graph->nodes.count;
    vec_push(&graph->nodes, node);
    vec_push(&graph->unfollowed, index);
    return index;
}

static void depart(struct graph *graph, uint32_t node, enum departure_kind kind, uint64_t target)
{
    vec_push(&graph->departures, (struct departure){.kind = kind, .node = node, .target = target});
}

/* Without a name, a fragment that starts with no frame looks like a function, until it jumps back.
 */
static bool jumps_back(const struct graph *graph, const struct region *region)
{
    const struct region *home = &graph->parts.items[0].region;
    struct instruction instruction;
    uint64_t address = region->start;
    for (int i = 0; !region->name && i < MAX_GLANCE_INSTRUCTIONS && address < region->end &&
                    isa_decode(&graph->xrefs->code, address, &instruction);
         i++, address += instruction.length)
        if (instruction.target > home->start && instruction.target < home->end)
            return true;
    return false;
}

static void take_jump(struct graph *graph, uint32_t from, uint64_t target)
{
    uint32_t taken = reach(graph, target);
    graph->nodes.items[from].taken = taken;
    if (taken != NO_NODE)
        graph->nodes.items[taken].marks |= NODE_LABEL;
}

/* A jump to the start of what has turned out to be a fragment was no tail jump. */
static void take_back_tail_jumps(struct graph *graph, const struct region *region)
{
    vec_each(departure, &graph->departures)
        if (!region->name && departure->kind == DEPART_TAIL && !departure->falls &&
            departure->target == region->start)
            take_jump(graph, departure->node, region->start);
}

static void follow_jump(struct graph *graph, uint32_t from)
{
    const struct instruction jump = graph->nodes.items[from].instruction;
    if (graph->dead_end && jump.target == graph->dead_end)
        return;
    if (!graph_part_at(graph, jump.target)) {
        if (!graph_may_ask(graph))
            return;
        struct call_target target = xrefs_target(graph->xrefs, &jump);
        struct region region;
        if (target.callee.import_slot) {
            graph->jumps_away |= target.never_returns;
            if (!target.never_returns)
                depart(graph, from, DEPART_IMPORT, target.callee.import_slot);
            return;
        }
        if (!target.callee.address ||
            !code_ask(&graph->xrefs->code, region_at, jump.target, &region)) {
            /* Compilers send what cannot happen to a label at the very end. */
            if (!graph_ends_part(graph, jump.target) || !graph->parts.items[0].has_unwind)
                depart(graph, from, DEPART_POINTER, 0);
            return;
        }
        if (region.start == jump.target && !xrefs_is_fragment(graph->xrefs, &region) &&
            !jumps_back(graph, &region)) {
            depart(graph, from, DEPART_TAIL, jump.target);
            return;
        }
        if (!graph_add_part(graph, &region) || !graph_part_at(graph, jump.target))
            return;
        take_back_tail_jumps(graph, &region);
    }
    take_jump(graph, from, jump.target);
}

/* Assembly may run on, through padding, into the next function. */
static void fall_off_end(struct graph *graph, uint32_t from, uint64_t address)
{
    const struct code *code = &graph->xrefs->code;
    struct departure departure = {.kind = DEPART_ASTRAY, .node = from, .falls = true};
    struct region region;
    struct instruction padding;
    for (int i = 0; i < MAX_PADDING_INSTRUCTIONS; i++, address += padding.length) {
        if (code_ask(code, region_at, address, &region)) {
            if (xrefs_is_fragment(graph->xrefs, &region))
                return;
            if (region.start == address) {
                departure.kind = DEPART_TAIL;
                departure.target = address;
            }
            break;
        }
        if (!isa_decode(code, address, &padding) || !(padding.traits & TRAIT_PADDING))
            break;
        if (padding.traits & TRAIT_SYSTEM)
            return;
    }
    vec_push(&graph->departures, departure);
}

static bool call_may_return(struct graph *graph, const struct node *call)
{
    const struct part *part = &graph->parts.items[call->part];
    struct call_target target = xrefs_target(graph->xrefs, &call->instruction);
    if (target.never_returns)
        return false;
    /* In assembly, data may follow the call. That is worth a look at the callee. */
    bool compiled = part->has_unwind || (part->region.flags & SYMBOL_GO);
    return compiled || !target.callee.address ||
           (graph_may_ask(graph) && !xrefs_cannot_return(graph->xrefs, target.callee.address));
}

static void follow_next(struct graph *graph, uint32_t from)
{
    const struct node *node = &graph->nodes.items[from];
    uint64_t address = node->instruction.address + node->instruction.length;
    bool prefix = node->instruction.traits & TRAIT_PREFIX;
    bool call = instruction_is_call(&node->instruction);
    if (call && !call_may_return(graph, node))
        return;
    if (address == graph->parts.items[node->part].region.end) {
        if (!call)
            fall_off_end(graph, from, address);
        return;
    }
    uint32_t next = reach(graph, address);
    graph->nodes.items[from].next = next;
    if (prefix && next != NO_NODE)
        graph->nodes.items[next].instruction.traits &= ~(TRAIT_FIT | TRAIT_EMULATED | TRAIT_CHEAP);
}

static void follow(struct graph *graph, uint32_t from)
{
    const struct instruction *instruction = &graph->nodes.items[from].instruction;
    enum flow flow = instruction->flow;
    if (flow == FLOW_RETURN) {
        depart(graph, from, DEPART_RETURN, 0);
    } else if (flow == FLOW_INDIRECT_JUMP) {
        struct call_target target = xrefs_target(graph->xrefs, instruction);
        graph->jumps_away |= target.never_returns;
        if (!target.never_returns)
            depart(graph, from, target.callee.import_slot ? DEPART_IMPORT : DEPART_POINTER,
                   target.callee.import_slot);
    } else if (flow != FLOW_STOP) {
        if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
            follow_jump(graph, from);
        if (flow != FLOW_JUMP)
            follow_next(graph, from);
    }
}

uint32_t graph_decode_from(struct graph *graph, uint64_t address)
{
    uint32_t first = reach(graph, address);
    while (graph->unfollowed.count)
        follow(graph, graph->unfollowed.items[--graph->unfollowed.count]);
    return first;
}
