/*
 * Puts an entry site on each edge by which a pass begins. Where all ways into an instruction do so,
 * one site there serves them, and it moves on to an emulated instruction if that is near.
 */
#include "collectors/plan/outline.h"
#include "collectors/plan/snippet_work.h"

enum {
    MAX_EDGE_SITES = 32,
    MAX_UNFIT_INSTRUCTIONS = 64,
};

static bool is_fit(const struct node *node)
{
    return node->instruction.traits & TRAIT_FIT;
}

void work_add_site(struct snippet_work *work, uint32_t node, uint8_t condition,
                   struct snippet_site like)
{
    const struct flow_graph *flow = work->flow;
    struct site site = outline_site(&flow->graph, node, like.site.role, like.site.reason);
    site.condition = condition;
    site.import_slot = like.site.import_slot;
    like.site = site;
    vec_push(&work->plan->sites, like);
    if (flow_node(flow, node)->stack.height == HEIGHT_UNKNOWN)
        for (uint32_t i = 0; i < work->request->count; i++)
            if (site.role != SITE_ENTRY || i == like.snippet)
                work_limit(work, i, SNIPPET_UNTIMED);
}

bool work_place_on_edge(struct snippet_work *work, const struct edge *edge,
                        struct snippet_site like)
{
    const struct edge *ways[MAX_EDGE_SITES] = {edge};
    size_t count = 1, before = work->plan->sites.count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const struct edge *way = ways[i];
        ok = way->kind != EDGE_START && way->kind != EDGE_CASE && !work_is_slow(work, way->from);
        const struct node *from = ok ? flow_node(work->flow, way->from) : NULL;
        if (from && is_fit(from)) {
            uint8_t taken = from->instruction.condition;
            bool falls = way->kind == EDGE_NEXT && from->instruction.flow == FLOW_BRANCH;
            if (like.site.role == SITE_ENTRY)
                like.arrival = work_arrival(work, edge, like.snippet, way->from, true);
            work_add_site(work, way->from, falls ? isa_opposite(taken) : taken, like);
            work->marks[way->from] |= like.site.role == SITE_ENTRY ? WORK_EDGE_SITE : 0;
        } else if (from) {
            ok = from->instruction.flow == FLOW_NEXT;
            flow_each_in(earlier, work->flow, way->from)
                if ((ok = ok && count < MAX_EDGE_SITES))
                    ways[count++] = earlier;
        }
    }
    if (!ok)
        work->plan->sites.count = before;
    return ok;
}

/* The starts of one snippet that lead to one node. */
struct head {
    const struct pass_start *first, *end;
    uint32_t snippet;
};

static bool head_has(const struct head *head, const struct edge *way)
{
    for (const struct pass_start *start = head->first; start < head->end; start++)
        if (start->edge == way)
            return true;
    return false;
}

static bool is_timed(const struct snippet_work *work, uint32_t snippet)
{
    return work->plan->outcomes[snippet].verdict == SNIPPET_TIMED;
}

/* The edge on which all that is at `node` goes on, if nothing joins it there and no pass begins. */
static const struct edge *private_way_on(const struct snippet_work *work, uint32_t node)
{
    const struct edge *way = flow_straight_on(work->flow, node);
    return way && flow_only_way_in(work->flow, way->to) && !work->flow->graph.hidden_ways &&
                   !(*work_edge_marks(work, way) & EDGE_BEGINS)
               ? way
               : NULL;
}

/* Then the next pass may need a site there. */
static bool leads_to_new_pass(const struct snippet_work *work, uint32_t node)
{
    flow_each_out(way, work->flow, node)
        if (*work_edge_marks(work, way) & EDGE_BEGINS)
            flow_each_in(other, work->flow, way->to)
                if (!(*work_edge_marks(work, other) & EDGE_BEGINS))
                    return true;
    return false;
}

/* The best place on the straight way from `node`, or NO_NODE. A pass that ends on the way is too
 * short to measure, and `end` is then its edge out of the region. */
static uint32_t slide(const struct snippet_work *work, uint32_t node, bool timed,
                      const struct edge **end)
{
    uint32_t chosen = NO_NODE;
    struct slack slack = {0};
    const struct edge *way_out = NULL;
    for (int i = 0; i < MAX_UNFIT_INSTRUCTIONS; i++) {
        const struct node *here = flow_node(work->flow, node);
        if (timed && chosen != NO_NODE && leads_to_new_pass(work, node))
            break;
        if (outline_is_emulated(here) || (chosen == NO_NODE && is_fit(here))) {
            chosen = node;
            *end = way_out;
        }
        const struct edge *way = private_way_on(work, node);
        bool is_quick = slack_add(&slack, here);
        if (outline_is_emulated(here) || !way || work_is_slow(work, node) ||
            (chosen != NO_NODE && (work->request->plain || !is_quick)))
            break;
        if (timed && !way_out && !(work->marks[way->to] & WORK_REGION)) {
            /* With both sites in one place, a wait for memory would not be measured. */
            if (chosen != NO_NODE && slack.pointer_accesses)
                break;
            way_out = way;
        }
        node = way->to;
    }
    return chosen;
}

static struct snippet_site site_like(enum site_role role, const char *reason, uint32_t snippet)
{
    return (struct snippet_site){.site = {.role = role, .reason = reason}, .snippet = snippet};
}

static bool place_at_node(struct snippet_work *work, uint32_t node, const struct head *head,
                          bool has_laps)
{
    uint32_t snippet = head->snippet;
    const struct edge *end = NULL;
    bool timed = is_timed(work, snippet);
    uint32_t chosen = slide(work, node, timed, &end);
    if (chosen == NO_NODE)
        return false;
    struct snippet_site entry =
        site_like(SITE_ENTRY, chosen == node ? "where it begins" : "just after it begins", snippet);
    entry.arrival = work_arrival(work, head->first->edge, snippet, chosen, false);
    work_add_site(work, chosen, MACHINE_ALWAYS, entry);
    if (!timed)
        return true;
    work->marks[chosen] |= WORK_ENTRY_SITE;
    for (; !has_laps; node = flow_node(work->flow, node)->next) {
        work->marks[node] |= WORK_BEFORE_SITE;
        if (node == chosen)
            break;
    }
    if (end) {
        *work_edge_marks(work, end) |= EDGE_EXIT_PLACED;
        work_add_site(work, chosen, MACHINE_ALWAYS,
                      site_like(SITE_EXIT, "too short to need a site of its own", 0));
    }
    return true;
}

static bool place_on_edges(struct snippet_work *work, const struct head *head)
{
    size_t before = work->plan->sites.count;
    for (const struct pass_start *start = head->first; start < head->end; start++) {
        if (!work_place_on_edge(work, start->edge,
                                site_like(SITE_ENTRY, "just before it begins", head->snippet))) {
            work->plan->sites.count = before;
            return false;
        }
    }
    for (const struct pass_start *start = head->first; start < head->end; start++)
        *work_edge_marks(work, start->edge) |=
            is_timed(work, head->snippet) ? EDGE_ENTRY_BEFORE : 0;
    return true;
}

/* Every other way to the entry site says beforehand that it is no new pass. */
static bool place_with_laps(struct snippet_work *work, const struct head *head)
{
    const struct flow_graph *flow = work->flow;
    const struct edge *entry = head->first->edge;
    struct head padding = *head;
    struct pass_start after;
    /* Padding cannot be probed, and leads to a label. */
    for (int i = 0; i < MAX_UNFIT_INSTRUCTIONS && !is_fit(flow_node(flow, entry->to)); i++) {
        flow_each_in(way, flow, entry->to)
            if (!head_has(&padding, way))
                return false;
        if (work_is_slow(work, entry->to) || !(entry = flow_straight_on(flow, entry->to)))
            return false;
        after = (struct pass_start){entry, head->snippet};
        padding = (struct head){&after, &after + 1, head->snippet};
    }
    size_t before = work->plan->sites.count;
    bool ok = true;
    flow_each_in(way, flow, entry->to)
        ok = ok && (head_has(&padding, way) ||
                    work_place_on_edge(
                        work, way,
                        site_like(SITE_LAP, "a way there that is no new pass", head->snippet)));
    if (!(ok = ok && place_at_node(work, entry->to, head, true)))
        work->plan->sites.count = before;
    return ok;
}

static void place_head(struct snippet_work *work, const struct head *head)
{
    uint32_t node = head->first->edge->to;
    bool has_all = true;
    flow_each_in(way, work->flow, node)
        has_all &= head_has(head, way);
    if (!(has_all && place_at_node(work, node, head, false)) && !place_on_edges(work, head) &&
        !place_with_laps(work, head))
        work_limit(work, head->snippet, SNIPPET_LOST);
}

void work_place_entries(struct snippet_work *work)
{
    if (!work->starts.count)
        return;
    const struct pass_start *end = work->starts.items + work->starts.count;
    for (struct head head = {.end = work->starts.items}; head.end < end;) {
        head = (struct head){head.end, head.end, head.end->snippet};
        while (head.end < end && head.end->snippet == head.snippet &&
               head.end->edge->to == head.first->edge->to)
            head.end++;
        place_head(work, &head);
    }
    /* A pass cannot be timed if the next one begins at the same probe. */
    vec_each(site, &work->plan->sites) {
        uint8_t marks = work->marks[graph_node_at(&work->flow->graph, site->site.address)];
        if (site->site.role == SITE_ENTRY && marks & WORK_ENTRY_SITE && marks & WORK_EDGE_SITE)
            work_limit(work, site->snippet, SNIPPET_MIXED);
    }
}
