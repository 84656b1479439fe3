/*
 * Places the sites of one object. A site that ends a resumption does nothing unless one is under
 * way, so other paths may share it. One that starts a resumption must be passed by no other path.
 */
#include "collectors/plan/outline.h"
#include "collectors/plan/resumption_work.h"

enum {
    MOST_STEPS_BACK = 64,   /* on all the ways to one start */
    MOST_STEPS_FORWARD = 8, /* in search of a cheaper site */
};

static const struct node *node_at(const struct resumption_work *work, uint32_t node)
{
    return flow_node(work->flow, node);
}

/* False if the node cannot carry a probe. */
static bool add_site(struct resumption_work *work, uint32_t node, uint8_t condition,
                     struct resumption_site site)
{
    static const char *const reasons[] = {
        [RESUMPTION_FIRST] = "where its future is made and polled at once",
        [RESUMPTION_STARTS] = "where its inlined code is entered",
        [RESUMPTION_ENDS] = "after its state is stored",
        [RESUMPTION_LAST] = "where its caller goes on",
    };
    if (!(node_at(work, node)->instruction.traits & TRAIT_FIT))
        return false;
    site.copy = work->leader;
    site.site =
        outline_site(&work->flow->graph, node, site.role < RESUMPTION_ENDS ? SITE_ENTRY : SITE_EXIT,
                     reasons[site.role]);
    site.site.condition = condition;
    vec_push(&work->plan->sites, site);
    return true;
}

static bool add_end(struct resumption_work *work, uint32_t node, enum resumption_role role)
{
    return add_site(work, node, MACHINE_ALWAYS, (struct resumption_site){.role = role});
}

/* It stays out of code that other paths share where it can, since a site has little room. */
static bool add_end_after(struct resumption_work *work, uint32_t store, enum resumption_role role)
{
    uint32_t best = NO_NODE;
    const struct edge *way = flow_straight_on(work->flow, store);
    for (int i = 0; way && i < MOST_STEPS_FORWARD && !(work->phases[way->to] & PHASES_INSIDE);
         i++) {
        const struct node *node = node_at(work, way->to);
        if (best != NO_NODE && !flow_only_way_in(work->flow, way->to))
            break;
        if (outline_is_emulated(node))
            return add_end(work, way->to, role);
        if (best == NO_NODE && node->instruction.traits & TRAIT_FIT)
            best = way->to;
        if (resumption_touches_state(work, way->to) || resumption_is_slow(work, way->to))
            break;
        way = flow_straight_on(work->flow, way->to);
    }
    return best != NO_NODE && add_end(work, best, role);
}

static bool add_ends(struct resumption_work *work, uint32_t node, struct passage passage)
{
    if (!passage.sets_state && !passage.is_past_end)
        return true;
    /* A call that has panicked seems suspended then, and is abandoned since its state changes. */
    if (resumption_is_unwinding(work, node))
        return add_end(work, node, RESUMPTION_ENDS);
    if (passage.sets_state)
        return add_end_after(work, node, RESUMPTION_ENDS);
    return add_end(work, node, RESUMPTION_LAST) ||
           (resumption_touches_state(work, node) && add_end_after(work, node, RESUMPTION_LAST));
}

/* Notes whether the object is inside what an argument of the host points to. */
static void find_argument(const struct resumption_work *work, struct value state,
                          struct resumption_site *start)
{
    start->argument = -1;
    start->argument_offset = state.offset - work->request->frame->state_offset;
    for (int base = 0; base < MACHINE_PC; base++)
        if (values_at(&work->values, 0, base, 0).symbol == state.symbol)
            start->argument = base;
}

/* `start` is filled in, but for the object. */
static bool add_start(struct resumption_work *work, uint32_t node, uint8_t condition,
                      struct resumption_site start)
{
    for (start.base = 0; start.base < MACHINE_PC; start.base++) {
        struct value held = values_at(&work->values, node, start.base, 0);
        const struct value *state = resumption_state_by(work, held.symbol);
        if (!state)
            continue;
        start.offset = (int32_t)(state->offset - work->request->frame->state_offset - held.offset);
        start.has_parameters &= !values_on_stack(&work->values, node, held);
        find_argument(work, *state, &start);
        return add_site(work, node, condition, start);
    }
    return false;
}

/* Whether it may write one of the parameters. Code that a later resumption shares does not. */
static bool writes_object(const struct resumption_work *work, uint32_t node)
{
    struct transfer transfer = transfer_of(&node_at(work, node)->instruction);
    bool touches_state = resumption_touches_state(work, node);
    if (!transfer.stores ||
        (touches_state ? transfer.bytes == 1 : work->phases[node] & PHASES_INSIDE))
        return false;
    return !values_on_stack(&work->values, node, values_at(&work->values, node, transfer.base, 0));
}

struct search_back {
    int steps_left;
    bool has_parameters;
};

static bool add_starts_before(struct resumption_work *work, uint32_t node,
                              struct search_back *back);

/* For the paths that take `way` in PHASE_READY. */
static bool add_start_on(struct resumption_work *work, const struct edge *way,
                         struct search_back *back)
{
    uint32_t node = way->from;
    const struct instruction *instruction = &node_at(work, node)->instruction;
    if (way->kind == EDGE_CASE || resumption_is_slow(work, node))
        return false;
    back->has_parameters &= !writes_object(work, node);
    struct resumption_site start = {.role = RESUMPTION_STARTS,
                                    .has_parameters = back->has_parameters};
    if (resumption_touches_state(work, node)) {
        if (instruction->traits & TRAIT_STORES)
            start.role = RESUMPTION_FIRST;
        else if (work->phases[node] & PHASES_INSIDE)
            return false;
        return add_start(work, node, MACHINE_ALWAYS, start);
    }
    uint8_t condition =
        way->kind == EDGE_TAKEN ? instruction->condition : isa_opposite(instruction->condition);
    if (work->phases[node] == PHASE_READY && add_start(work, node, condition, start))
        return true;
    return instruction->flow != FLOW_BRANCH && add_starts_before(work, node, back);
}

static bool add_starts_before(struct resumption_work *work, uint32_t node, struct search_back *back)
{
    flow_each_in(way, work->flow, node) {
        if (way->from == NO_NODE || back->steps_left-- <= 0)
            return false;
        if (resumption_pass(work, way->from, work->phases[way->from]).phases & PHASE_READY &&
            !add_start_on(work, way, back))
            return false;
    }
    return true;
}

static bool add_starts(struct resumption_work *work, uint32_t node, struct passage passage)
{
    struct resumption_site start = {.role = RESUMPTION_STARTS, .has_parameters = true};
    return !passage.starts ||
           (work->phases[node] == PHASE_READY && add_start(work, node, MACHINE_ALWAYS, start)) ||
           add_starts_before(work, node, &(struct search_back){MOST_STEPS_BACK, true});
}

static bool add_all(struct resumption_work *work,
                    bool (*add)(struct resumption_work *, uint32_t node, struct passage))
{
    for (uint32_t node = 0; node < work->flow->graph.nodes.count; node++)
        if (work->phases[node] & (PHASE_READY | PHASES_INSIDE) &&
            !add(work, node, resumption_pass(work, node, work->phases[node])))
            return false;
    return true;
}

/* A host that aligns its stack has no fixed distance to its return address. Any address will do
 * that is the same at all the sites. */
static bool set_frames(struct resumption_work *work, size_t first)
{
    uint32_t symbol = 0;
    for (size_t i = first; i < work->plan->sites.count; i++) {
        struct site *site = &work->plan->sites.items[i].site;
        struct value stack =
            values_at(&work->values, graph_node_at(&work->flow->graph, site->address),
                      MACHINE_STACK_POINTER, 0);
        if (symbol && stack.symbol != symbol)
            return false;
        symbol = stack.symbol;
        site->frame_offset = (int32_t)-stack.offset;
    }
    return true;
}

const char *resumption_place_sites(struct resumption_work *work)
{
    size_t first = work->plan->sites.count;
    if (add_all(work, add_ends) && add_all(work, add_starts) && set_frames(work, first))
        return NULL;
    work->plan->sites.count = first;
    return "not every way into and out of its code can be probed";
}
