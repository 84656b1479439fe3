/* Looks for signs, besides those met in finding the starts, that a snippet has passes which no
 * entry site will see. */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 256
};

/* The jump back, if `node` is in a loop that is all one block. */
static const struct edge *loop_around(const struct flow_graph *flow, uint32_t node)
{
    uint32_t last = node;
    const struct edge *next = NULL;
    for (int i = 0; i < MAX_BLOCK_INSTRUCTIONS && (next = flow_straight_on(flow, last)); i++)
        last = next->to;
    flow_each_out(back, flow, last)
        if (flow_goes_back(flow, back) && flow->rank[back->to] <= flow->rank[node] &&
            flow->rank[last] - flow->rank[back->to] <= MAX_BLOCK_INSTRUCTIONS)
            return back;
    return NULL;
}

static bool begins_in_vector_loop(struct snippet_work *work, const struct pass_start *start)
{
    const struct flow_graph *flow = work->flow;
    const struct edge *back = loop_around(flow, start->edge->to);
    for (const struct edge *way = back; way && work_step(work);
         way = flow_straight_on(flow, way->to))
        if (flow_node(flow, way->to)->instruction.traits & TRAIT_PACKED)
            return !work_is_own_loop(work, back, start->snippet, NULL);
    return false;
}

/* A vector loop of the host's that is unrolled leaves several beginnings, and no jump back. */
static bool is_unrolled_in_vectors(struct snippet_work *work, uint32_t snippet)
{
    size_t count = 0;
    vec_each(start, &work->starts) {
        bool is_packed = false;
        const struct edge *way = start->snippet == snippet ? start->edge : NULL;
        for (int i = 0; i < MAX_BLOCK_INSTRUCTIONS && way && work_step(work); i++) {
            is_packed |= work->owners[way->to] == snippet &&
                         flow_node(work->flow, way->to)->instruction.traits & TRAIT_PACKED;
            way = flow_straight_on(work->flow, way->to);
        }
        count += is_packed;
    }
    return count > 1;
}

static bool begins_in_loop(struct snippet_work *work, uint32_t snippet, const struct edge *back)
{
    const uint32_t *rank = work->flow->rank;
    vec_each(start, &work->starts)
        if (start->snippet == snippet && work_step(work) &&
            rank[start->edge->to] >= rank[back->to] && rank[start->edge->to] <= rank[back->from] &&
            (start->edge->to != back->to || start->edge == back))
            return true;
    return false;
}

/* Whether it has code in a loop of the host's, but begins only outside that. LLVM has then moved a
 * check or a store out of the loop. */
static bool is_left_in_loop(struct snippet_work *work, uint32_t snippet)
{
    struct node_list nodes = {0};
    work_nodes_of(work, snippet, &nodes);
    const struct edge *judged = NULL;
    bool is_left = false;
    for (size_t i = 0; !is_left && i < nodes.count && work_step(work); i++) {
        const struct edge *back = loop_around(work->flow, nodes.items[i]);
        if (!back || back == judged || !work_row(work, nodes.items[i])->line)
            continue;
        judged = back;
        is_left =
            !begins_in_loop(work, snippet, back) && !work_is_own_loop(work, back, snippet, NULL);
    }
    vec_finish(&nodes);
    return is_left;
}

/* LLVM gives no line to a call that it has merged from two places. So a copy that begins with a
 * call may be gone altogether. */
static void find_merged_calls(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    struct table by_callee = {0}; /* to a start */
    vec_each(start, &work->starts) {
        uint32_t first = work_first_decision(work, start->edge->to);
        const struct instruction *instruction = &flow_node(flow, first)->instruction;
        if (instruction->flow == FLOW_CALL || work_leaves_host(work, first))
            table_put(&by_callee, instruction->target, start);
    }
    for (uint32_t rank = 0; by_callee.count && rank < flow->count; rank++) {
        uint32_t node = flow->order[rank];
        const struct pass_start *start =
            table_get(&by_callee, flow_node(flow, node)->instruction.target);
        if (start && work->owners[node] == NO_SNIPPET && !work_row(work, node)->line)
            work_doubt(work, start->snippet, DOUBT_MERGED);
    }
    table_finish(&by_callee);
}

static bool has_code(const struct snippet *snippet)
{
    snippet_each_range(range, snippet)
        if (range->start < range->end)
            return true;
    return false;
}

static void doubt_snippet(struct snippet_work *work, uint32_t index)
{
    const struct snippet *snippet = &work->request->snippets[index];
    bool is_inferred =
        !snippet->marker_count && work->plan->outcomes[index].verdict != SNIPPET_ABSENT;
    if (snippet->is_merged || snippet->has_lost_marker)
        work_doubt(work, index, DOUBT_MERGED);
    /* GCC's ranges are too loose to infer from with certainty. */
    if (is_inferred && snippet->lines->has_markers)
        work_doubt(work, index, DOUBT_GUESSED);
    else if (is_inferred && is_left_in_loop(work, index))
        work_doubt(work, index, DOUBT_UNROLLED);
    if (is_unrolled_in_vectors(work, index))
        work_doubt(work, index, DOUBT_UNROLLED);
    /* A statement's marker mostly stays when its code moves, but a call's does not. */
    if (work->request->is_line && snippet->marker_count ? !has_code(snippet)
                                                        : work_only_computes(work, index))
        work_doubt(work, index, is_inferred ? DOUBT_MOVABLE : DOUBT_REMOVABLE);
}

void work_find_doubts(struct snippet_work *work)
{
    vec_each(start, &work->starts)
        if (begins_in_vector_loop(work, start))
            work_doubt(work, start->snippet, DOUBT_UNROLLED);
    find_merged_calls(work);
    for (uint32_t i = 0; i < work->request->count; i++)
        if (!work->request->snippets[i].is_remnant || work->request->snippets[i].has_lost_marker)
            doubt_snippet(work, i);
}
