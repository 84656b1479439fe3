/*
 * Puts an exit site on each way out of the region. An exit that finds no open call does nothing, so
 * one may also lie where the host's own paths join. That costs more, and is the last choice.
 */
#include "collectors/plan/outline.h"
#include "collectors/plan/snippet_work.h"

enum {
    MAX_UNFIT_INSTRUCTIONS = 64
};

static struct snippet_site exit_like(const char *reason, bool is_early)
{
    return (struct snippet_site){.site = {.role = SITE_EXIT, .reason = reason},
                                 .is_early = is_early};
}

static bool is_inside(const struct snippet_work *work, const struct edge *way)
{
    return way->from != NO_NODE && work->marks[way->from] & WORK_REGION &&
           work->marks[way->to] & WORK_REGION && !(*work_edge_marks(work, way) & EDGE_BEGINS);
}

static bool is_exit(const struct snippet_work *work, const struct edge *way)
{
    return way->from != NO_NODE && work->marks[way->from] & WORK_REGION && !is_inside(work, way);
}

/* On the last jump of the pass, if little follows that. */
static bool place_on_last_jump(struct snippet_work *work, const struct edge *way)
{
    struct slack slack = {0};
    while (way && !work->flow->graph.hidden_ways) {
        const struct node *from = flow_node(work->flow, way->from);
        uint8_t marks = work->marks[way->from];
        if (marks & WORK_OWN_LOOP || work_is_slow(work, way->from))
            return false;
        if (outline_is_emulated(from))
            return !(marks & WORK_ENTRY_SITE && slack.pointer_accesses) &&
                   work_place_on_edge(
                       work, way,
                       exit_like("its last emulated instruction", !(marks & WORK_ENTRY_SITE)));
        if (marks & WORK_ENTRY_SITE || !slack_add(&slack, from))
            return false;
        way = flow_only_way_in(work->flow, way->from);
        way = way && is_inside(work, way) ? way : NULL;
    }
    return false;
}

struct landing {
    uint32_t node; /* NO_NODE if there is none */
    bool is_shared;
};

/* The best place on the straight way from `node`: before the next pass's entry, or at it. */
static struct landing find_landing(const struct snippet_work *work, uint32_t node, bool may_share)
{
    struct landing chosen = {NO_NODE, false};
    struct slack slack = {0};
    bool is_shared = false;
    for (int i = 0; i < MAX_UNFIT_INSTRUCTIONS; i++) {
        const struct node *here = flow_node(work->flow, node);
        uint8_t marks = work->marks[node];
        flow_each_in(way, work->flow, node)
            is_shared |= i ? way->next_in != NULL : !is_exit(work, way);
        if ((marks & WORK_REGION && !(marks & WORK_BEFORE_SITE)) || (is_shared && !may_share))
            break;
        bool has_entry = marks & (WORK_ENTRY_SITE | WORK_EDGE_SITE);
        /* A `ret` has the host's own exit, if the host is probed. */
        if (outline_is_emulated(here) ||
            (here->instruction.traits & TRAIT_FIT &&
             (chosen.node == NO_NODE || has_entry || here->instruction.flow == FLOW_RETURN)))
            chosen = (struct landing){node, is_shared};
        const struct edge *way = flow_straight_on(work->flow, node);
        bool is_quick = slack_add(&slack, here);
        if (outline_is_emulated(here) || has_entry || !way || work_is_slow(work, node) ||
            (chosen.node != NO_NODE && !is_quick))
            break;
        node = way->to;
    }
    return chosen;
}

static bool place_after(struct snippet_work *work, const struct edge *way, bool may_share)
{
    struct landing landing = find_landing(work, way->to, may_share);
    if (landing.node == NO_NODE)
        return false;
    work->plan->shares_exits |= landing.is_shared;
    work_add_site(work, landing.node, MACHINE_ALWAYS, exit_like("just after it ends", true));
    return true;
}

static bool place_exit(struct snippet_work *work, const struct edge *way)
{
    uint8_t marks = work->marks[way->from];
    struct snippet_site last = exit_like("its last instruction", !(marks & WORK_ENTRY_SITE));
    if (*work_edge_marks(work, way) & EDGE_ENTRY_BEFORE)
        return work_place_on_edge(work, way, exit_like("where the next pass begins", true));
    if (place_on_last_jump(work, way) || place_after(work, way, false))
        return true;
    const struct node *from = flow_node(work->flow, way->from);
    if (marks & WORK_OWN_LOOP || !(from->instruction.traits & TRAIT_CHEAP) ||
        !(from->instruction.traits & TRAIT_FIT))
        return place_after(work, way, true) ||
               (from->instruction.traits & TRAIT_FIT && work_place_on_edge(work, way, last));
    return work_place_on_edge(work, way, last);
}

static bool place_departure(struct snippet_work *work, const struct departure *departure)
{
    const struct node *node = flow_node(work->flow, departure->node);
    struct snippet_site site = exit_like("the host's return", false);
    if (departure->kind == DEPART_TAIL || departure->kind == DEPART_IMPORT) {
        site.site = (struct site){.role = SITE_LEAVE, .reason = "a tail jump"};
        *(departure->kind == DEPART_TAIL ? &site.tail : &site.site.import_slot) = departure->target;
    }
    uint8_t taken = node->instruction.condition;
    work_add_site(work, departure->node, departure->falls ? isa_opposite(taken) : taken, site);
    return node->instruction.traits & TRAIT_FIT;
}

/* What follows a landing pad. */
struct handler {
    bool resumes; /* a pass goes on */
    bool is_own;  /* a snippet's code is the last to call anything */
    bool rejoins; /* the host goes on */
};

static struct handler follow_handler(struct snippet_work *work, uint32_t pad)
{
    const struct flow_graph *flow = work->flow;
    struct handler handler = {0};
    struct node_list open = {0};
    uint32_t stamp = ++work->last_stamp;
    bool has_foreign_call = false;
    vec_push(&open, pad);
    while (open.count && work_step(work)) {
        uint32_t node = open.items[--open.count];
        work->marks[node] |= WORK_HANDLER;
        if (work_is_slow(work, node) && flow->first_out[node] < flow->first_out[node + 1]) {
            handler.is_own |= work->owners[node] != NO_SNIPPET;
            has_foreign_call |= work_is_foreign(work, node, NO_SNIPPET);
        }
        flow_each_out(way, flow, node) {
            if (flow->rank[way->to] >= flow->first_usual) {
                handler.rejoins = true;
                handler.resumes |= work->marks[way->to] & WORK_REGION &&
                                   !(*work_edge_marks(work, way) & EDGE_BEGINS);
            } else if (work->stamps[way->to] != stamp) {
                work->stamps[way->to] = stamp;
                vec_push(&open, way->to);
            }
        }
    }
    handler.is_own &= !has_foreign_call;
    vec_finish(&open);
    return handler;
}

static bool has_mark(struct snippet_work *work, const struct landing_pad *pad, uint8_t marks)
{
    for (uint64_t address = pad->start; address < pad->end && work_step(work);) {
        uint32_t node = graph_node_at(&work->flow->graph, address);
        /* The table is not as expected, so anything may land there. */
        if (node == NO_NODE || work->marks[node] & marks)
            return true;
        address += flow_node(work->flow, node)->instruction.length;
    }
    return false;
}

/* Marks the landing pads that a pass cannot get to, even by way of a handler that throws again. */
static void find_unrelated_pads(struct snippet_work *work)
{
    const struct graph *graph = &work->flow->graph;
    vec_each(pad, &graph->pads) {
        uint32_t node = graph_node_at(graph, pad->address);
        if (node != NO_NODE)
            work->marks[node] |= WORK_UNRELATED_PAD;
    }
    for (bool has_grown = true; has_grown && work_step(work);) {
        has_grown = false;
        vec_each(pad, &graph->pads) {
            uint32_t node = graph_node_at(graph, pad->address);
            if (node == NO_NODE || !(work->marks[node] & WORK_UNRELATED_PAD) ||
                !has_mark(work, pad, WORK_REGION | WORK_HANDLER))
                continue;
            work->marks[node] &= ~WORK_UNRELATED_PAD;
            follow_handler(work, node);
            has_grown = true;
        }
    }
}

/* A pass that an exception has left must not be ended by an exit that the host gets to later. */
static void place_handlers(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    find_unrelated_pads(work);
    for (uint32_t rank = 0; rank < flow->first_usual; rank++) {
        uint32_t pad = flow->order[rank];
        if (!(flow_node(flow, pad)->marks & NODE_LANDING_PAD) ||
            work->marks[pad] & (WORK_REGION | WORK_UNRELATED_PAD))
            continue;
        struct handler handler = follow_handler(work, pad);
        struct landing landing = find_landing(work, pad, true);
        if (!handler.rejoins || handler.resumes || landing.node == NO_NODE)
            continue;
        /* A handler of its own is part of its time, but the way on from there has no exit. */
        if (handler.is_own) {
            for (uint32_t i = 0; i < work->request->count; i++)
                work_limit(work, i, SNIPPET_UNTIMED);
        } else if (flow_node(flow, landing.node)->stack.height != HEIGHT_UNKNOWN) {
            struct snippet_site site = exit_like("where the host catches an exception", true);
            site.abandons = true;
            work_add_site(work, landing.node, MACHINE_ALWAYS, site);
        }
    }
}

bool work_place_exits(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    bool ok = true, has_calls = false;
    for (uint32_t rank = 0; rank < flow->count; rank++) {
        uint32_t node = flow->order[rank];
        if (!(work->marks[node] & WORK_REGION))
            continue;
        has_calls |= work_is_slow(work, node);
        flow_each_in(way, flow, node)
            work->plan->shares_exits |=
                !is_inside(work, way) && !(*work_edge_marks(work, way) & EDGE_BEGINS);
        flow_each_out(way, flow, node)
            if (is_exit(work, way) && !(*work_edge_marks(work, way) & EDGE_EXIT_PLACED))
                ok &= place_exit(work, way);
    }
    vec_each(departure, &flow->graph.departures)
        if (work->marks[departure->node] & WORK_REGION)
            ok &= place_departure(work, departure);
    work->plan->shares_exits &= has_calls;
    if (has_calls)
        place_handlers(work);
    return ok;
}
