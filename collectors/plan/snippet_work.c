#include "collectors/plan/snippet_work.h"

enum {
    MAX_LOOP_INSTRUCTIONS = 20000,
    MAX_STRAIGHT_INSTRUCTIONS = 64,
};

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void work_nodes_of(struct snippet_work *work, uint32_t snippet, struct node_list *nodes)
{
    const struct flow_graph *flow = work->flow;
    const struct snippet *own = &work->request->snippets[snippet];
    uint32_t stamp = ++work->last_stamp;
    snippet_each_range(range, own) {
        const struct part *part = graph_part_at(&flow->graph, range->start);
        uint64_t end = part ? MIN(range->end, part->region.end) : 0;
        for (uint64_t address = range->start; address < end && work_step(work); address++) {
            uint32_t node = graph_node_at(&flow->graph, address);
            if (node == NO_NODE || flow->rank[node] == NO_NODE || work->stamps[node] == stamp ||
                (flow_node(flow, node)->instruction.traits & TRAIT_PADDING &&
                 flow_node(flow, node)->instruction.length > 1))
                continue;
            work->stamps[node] = stamp;
            vec_push(nodes, flow->rank[node]);
        }
    }
    vec_sort(nodes, compare_numbers);
    vec_each(node, nodes)
        *node = flow->order[*node];
}

const struct line_row *work_row(const struct snippet_work *work, uint32_t node)
{
    static const struct line_row unknown = {.line = -1};
    const struct line_row *row = line_table_at(work->request->snippets->lines,
                                               flow_node(work->flow, node)->instruction.address);
    return row ? row : &unknown;
}

bool work_is_slow(const struct snippet_work *work, uint32_t node)
{
    const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
    return instruction_is_call(instruction) ||
           (instruction->traits & (TRAIT_UNBOUNDED | TRAIT_SYSTEM) &&
            instruction->flow != FLOW_STOP);
}

bool work_is_decisive(const struct snippet_work *work, uint32_t node)
{
    enum flow flow = flow_node(work->flow, node)->instruction.flow;
    return work_is_slow(work, node) || flow == FLOW_BRANCH || flow == FLOW_INDIRECT_JUMP;
}

bool work_leaves_host(const struct snippet_work *work, uint32_t node)
{
    const struct node *here = flow_node(work->flow, node);
    return here->instruction.flow == FLOW_JUMP && here->taken == NO_NODE;
}

bool work_stays_in_place(const struct snippet_work *work, uint32_t node)
{
    const struct node *here = flow_node(work->flow, node);
    return work_is_decisive(work, node) || work_leaves_host(work, node) ||
           (here->instruction.traits & TRAIT_STORES &&
            isa_follows_pointer(&here->instruction, here->stack));
}

bool work_only_computes(struct snippet_work *work, uint32_t snippet)
{
    struct node_list nodes = {0};
    work_nodes_of(work, snippet, &nodes);
    bool has_effect = false;
    vec_each(node, &nodes)
        has_effect |= work_stays_in_place(work, *node) ||
                      flow_node(work->flow, *node)->instruction.traits & TRAIT_STORES;
    vec_finish(&nodes);
    return !has_effect;
}

bool work_is_foreign(const struct snippet_work *work, uint32_t node, uint32_t snippet)
{
    uint32_t owner = work->owners[node];
    return (snippet == NO_SNIPPET ? owner == NO_SNIPPET : owner != snippet) &&
           !(flow_node(work->flow, node)->instruction.traits & TRAIT_PADDING) &&
           work_row(work, node)->line;
}

/* LLVM moves none of the host's work into a copy's loop, and a line's own loop has nothing of other
 * lines. GCC's ranges are less exact, so there it takes a decision or a call. */
static bool shows_hosts_loop(const struct snippet_work *work, uint32_t node)
{
    const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
    bool is_exact = work->request->is_line ||
                    (!work->request->snippets->lines->has_markers && work_row(work, node)->column);
    return (is_exact && instruction->flow != FLOW_JUMP) || work_is_decisive(work, node);
}

bool work_is_own_loop(struct snippet_work *work, const struct edge *back, uint32_t snippet,
                      struct node_list *members)
{
    const struct flow_graph *flow = work->flow;
    uint32_t stamp = ++work->last_stamp;
    struct node_list loop = {0};
    vec_push(&loop, back->from);
    work->stamps[back->from] = stamp;
    bool is_own = true, has_own_code = false;
    for (size_t i = 0; is_own && i < loop.count; i++) {
        uint32_t node = loop.items[i];
        bool is_foreign = work_is_foreign(work, node, snippet);
        has_own_code |= !is_foreign && work->owners[node] != NO_SNIPPET;
        is_own = !(is_foreign && shows_hosts_loop(work, node)) && i < MAX_LOOP_INSTRUCTIONS &&
                 work_step(work);
        flow_each_in(way, flow, node) {
            /* A loop with several ways in has some that do not come from its head. */
            if (node == back->to || way->from == NO_NODE || work->stamps[way->from] == stamp ||
                flow->rank[way->from] < flow->rank[back->to])
                continue;
            work->stamps[way->from] = stamp;
            vec_push(&loop, way->from);
        }
    }
    is_own &= has_own_code;
    for (size_t i = 0; is_own && members && i < loop.count; i++)
        vec_push(members, loop.items[i]);
    vec_finish(&loop);
    return is_own;
}

size_t snippet_callees(const struct flow_graph *flow, const struct snippet *snippet,
                       struct callees *callees)
{
    struct snippet_work work = {flow, &(struct snippet_request){snippet, .count = 1},
                                .stamps = xcalloc(flow->graph.nodes.count, sizeof *work.stamps),
                                .steps_left = SIZE_MAX};
    struct node_list nodes = {0};
    size_t pointer_calls = 0;
    work_nodes_of(&work, 0, &nodes);
    vec_each(each, &nodes) {
        const struct node *node = flow_node(flow, *each);
        bool leaves = node->instruction.flow == FLOW_JUMP && node->taken == NO_NODE;
        if (!leaves && !(instruction_is_call(&node->instruction) && node->next != NO_NODE))
            continue;
        struct callee callee = xrefs_target(flow->graph.xrefs, &node->instruction).callee;
        if (callee.address || callee.import_slot)
            vec_push(callees, callee);
        else
            pointer_calls++;
    }
    vec_finish(&nodes);
    free(work.stamps);
    return pointer_calls;
}

uint32_t work_first_decision(const struct snippet_work *work, uint32_t node)
{
    const struct edge *next = NULL;
    for (int i = 0; i < MAX_STRAIGHT_INSTRUCTIONS && (next = flow_straight_on(work->flow, node));
         i++)
        node = next->to;
    return node;
}

void work_limit(struct snippet_work *work, uint32_t snippet, enum snippet_verdict verdict)
{
    struct snippet_outcome *outcome = &work->plan->outcomes[snippet];
    outcome->verdict = MIN(outcome->verdict, verdict);
}

void work_doubt(struct snippet_work *work, uint32_t snippet, enum snippet_doubt doubt)
{
    work->plan->outcomes[snippet].doubts |= 1U << doubt;
}
