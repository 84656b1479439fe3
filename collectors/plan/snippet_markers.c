/*
 * Finds where passes begin, from GCC's markers. A marker has an address, but what it marks is a
 * place between instructions. So at a label it may be meant for every way in, or only for the code
 * that falls into the label.
 */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_GLANCE_INSTRUCTIONS = 64
};

struct reader {
    struct snippet_work *work;
    uint32_t snippet;
    struct table markers; /* by node */
    /* For each node: the last marker up to it may be another line's, or the line's own. */
    bool *is_outside, *is_inside;
};

static bool runs_own_code_at_once(const struct reader *reader, uint32_t node)
{
    const struct snippet_work *work = reader->work;
    const struct flow_graph *flow = work->flow;
    for (int i = 0; i < MAX_GLANCE_INSTRUCTIONS; i++) {
        /* An instruction without a row of its own only seems to be of the last statement's line. */
        if (work->owners[node] != NO_SNIPPET &&
            (!work->request->is_line || !work_row(work, node)->is_statement ||
             work_is_slow(work, node)))
            return true;
        const struct edge *next = flow_straight_on(flow, node);
        if (!next)
            break;
        node = next->to;
    }
    return false;
}

/* A marker before the label would have the address of the padding. After a branch, it would need a
 * block of its own. */
static bool follows_label(const struct flow_graph *flow, uint32_t node)
{
    flow_each_in(way, flow, node)
        if (way->kind == EDGE_START ||
            (way->kind == EDGE_NEXT &&
             flow_node(flow, way->from)->instruction.flow != FLOW_BRANCH &&
             !(flow_node(flow, way->from)->instruction.traits & TRAIT_PADDING)))
            return false;
    return true;
}

static bool has_marker_at(const struct snippet_request *request, uint64_t address)
{
    for (const struct snippet *each = request->snippets; each < request->snippets + request->count;
         each++)
        for (size_t i = 0; i < each->marker_count; i++)
            if (each->markers[i].address == address)
                return each->markers[i].begins != BEGINS_NEVER;
    return false;
}

/* Where GCC has merged the code of two copies, one begins and then jumps into the other. */
static bool has_just_begun(const struct snippet_work *work, const struct edge *jump)
{
    const struct instruction *instruction = &flow_node(work->flow, jump->from)->instruction;
    return instruction->flow == FLOW_JUMP && has_marker_at(work->request, instruction->address);
}

/* A copy's own branch can lead to the next pass of an unrolled loop, which begins as another pass
 * does. Otherwise the marker there is for a path on which GCC knew how the branch would go. */
static bool stays_in_pass(const struct reader *reader, const struct edge *branch)
{
    const struct snippet_work *work = reader->work;
    if (work->request->is_line || work->owners[branch->from] != reader->snippet ||
        flow_goes_back(work->flow, branch))
        return false;
    uint32_t decision = work_first_decision(work, branch->to);
    if (work->owners[decision] == NO_SNIPPET || !work_is_slow(work, decision))
        return false;
    const struct line_row *row = work_row(work, decision);
    table_each(entry, &reader->markers) {
        const struct line_row *other =
            work_row(work, work_first_decision(work, (uint32_t)entry->key));
        if (entry->key != branch->to && other->line == row->line && other->column == row->column)
            return false;
    }
    return true;
}

static bool passes_marker(const struct reader *reader, const struct edge *way,
                          const struct marker *marker)
{
    struct snippet_work *work = reader->work;
    if (way->kind == EDGE_NEXT || way->kind == EDGE_START || follows_label(work->flow, way->to))
        return true;
    if (!runs_own_code_at_once(reader, way->to) || has_just_begun(work, way) ||
        stays_in_pass(reader, way))
        return false;
    return marker->is_inside || !flow_goes_back(work->flow, way) ||
           !work_is_own_loop(work, way, reader->snippet, NULL);
}

/* The nodes that may be on one side of the line. The caller frees it. */
static bool *find_side(const struct reader *reader, bool is_inside)
{
    const struct flow_graph *flow = reader->work->flow;
    bool *found = xcalloc(flow->graph.nodes.count, sizeof *found);
    struct node_list open = {0};
    for (uint32_t rank = 0; rank < flow->count; rank++) {
        uint32_t node = flow->order[rank];
        const struct marker *marker = table_get(&reader->markers, node);
        if (marker ? marker->is_inside == is_inside
                   : !is_inside && (node == 0 || rank < flow->first_usual)) {
            found[node] = true;
            vec_push(&open, node);
        }
    }
    while (open.count) {
        uint32_t node = open.items[--open.count];
        flow_each_out(way, flow, node) {
            if (found[way->to] || table_get(&reader->markers, way->to))
                continue;
            found[way->to] = true;
            vec_push(&open, way->to);
        }
    }
    vec_finish(&open);
    return found;
}

static bool begins(const struct reader *reader, const struct edge *way, const struct marker *marker)
{
    if (marker->begins == BEGINS_NEVER || !passes_marker(reader, way, marker))
        return false;
    return marker->begins == BEGINS_ALWAYS || !reader->is_outside || way->from == NO_NODE ||
           reader->is_outside[way->from];
}

/* Whether it is a guess that a line begins at a marker on just the ways chosen. A jump may be meant
 * to pass it after all. And where ways from inside and outside the line meet, GCC may have merged
 * the line's end with that of another. */
static bool is_guess(const struct reader *reader, uint32_t node, const struct marker *marker)
{
    bool comes_in = false, goes_on = false;
    flow_each_in(way, reader->work->flow, node) {
        if (!passes_marker(reader, way, marker))
            return true;
        comes_in |= begins(reader, way, marker);
        goes_on |= way->from != NO_NODE && reader->is_inside[way->from];
    }
    return comes_in && goes_on && marker->begins == BEGINS_IF_OUTSIDE;
}

void work_find_marked_entries(struct snippet_work *work, uint32_t snippet)
{
    const struct flow_graph *flow = work->flow;
    const struct snippet *own = &work->request->snippets[snippet];
    struct reader reader = {.work = work, .snippet = snippet};
    struct node_list nodes = {0};
    for (size_t i = 0; i < own->marker_count; i++) {
        uint32_t node = graph_node_at(&flow->graph, own->markers[i].address);
        if (node == NO_NODE || table_get(&reader.markers, node))
            continue;
        table_put(&reader.markers, node, (void *)&own->markers[i]);
        vec_push(&nodes, node);
    }
    if (work->request->is_line) {
        reader.is_outside = find_side(&reader, false);
        reader.is_inside = find_side(&reader, true);
    }
    vec_each(node, &nodes) {
        const struct marker *marker = table_get(&reader.markers, *node);
        flow_each_in(way, flow, *node)
            if (begins(&reader, way, marker))
                vec_push(&work->starts, (struct pass_start){way, snippet});
        if (reader.is_inside && marker->begins != BEGINS_NEVER && is_guess(&reader, *node, marker))
            work_doubt(work, snippet, DOUBT_GUESSED);
    }
    free(reader.is_inside);
    free(reader.is_outside);
    table_finish(&reader.markers);
    vec_finish(&nodes);
}
