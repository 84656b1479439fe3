/*
 * Infers where passes begin, from a snippet's instructions alone: only GCC leaves markers.
 *
 * Compilers move plain computation to where it may run without the rest, but never a call, a branch
 * or a store. Those are the snippet's core. A pass covers all that lies between two parts of the
 * core, and begins on each edge into that. The jump that closes a loop of the host ends a pass, and
 * so does a repeat of the snippet's beginning, which is what an unrolled loop leaves.
 */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_LEAD_INSTRUCTIONS = 256,
    MAX_FOREIGN_IN_LEAD = 8,
    MAX_COMPARED = 32,
    MAX_TWINS = 5, /* like instructions that one expression may come to */
};

enum {
    IS_CORE = 1 << 0,
    AFTER_CORE = 1 << 1,
    BEFORE_CORE = 1 << 2,
    RESTARTS = 1 << 3,
    CLOSES_OWN_LOOP = 1 << 4,
    IN_OWN_LOOP = 1 << 5,
    UNBROKEN = 1 << 6,
};

struct inference {
    struct snippet_work *work;
    const struct flow_graph *flow;
    uint32_t snippet;
    struct node_list nodes, core;
    uint32_t last_rank; /* of a node that a pass can be at */
    uint8_t *facts;     /* for each node */
};

static const struct instruction *instruction_at(const struct inference *inference, uint32_t node)
{
    return &flow_node(inference->flow, node)->instruction;
}

/* Clean-up code for an exception continues a pass, unless the whole snippet is in such code. */
static void find_core(struct inference *inference)
{
    const struct flow_graph *flow = inference->flow;
    size_t kept = 0;
    bool has_usual =
        flow->rank[inference->nodes.items[inference->nodes.count - 1]] >= flow->first_usual;
    vec_each(node, &inference->nodes)
        if (!has_usual || flow->rank[*node] >= flow->first_usual)
            inference->nodes.items[kept++] = *node;
    inference->nodes.count = kept;
    for (int round = 0; round < 3 && !inference->core.count; round++)
        vec_each(node, &inference->nodes)
            if (round == 0 ? work_stays_in_place(inference->work, *node) &&
                                 work_row(inference->work, *node)->line
                : round == 1 ? instruction_at(inference, *node)->flow == FLOW_NEXT &&
                                   work_row(inference->work, *node)->line
                             : true)
                vec_push(&inference->core, *node);
    vec_each(node, &inference->core)
        inference->facts[*node] |= IS_CORE;
    inference->last_rank = flow->rank[inference->core.items[inference->core.count - 1]];
}

static void find_own_loops(struct inference *inference)
{
    const struct flow_graph *flow = inference->flow;
    uint32_t last = inference->last_rank;
    struct node_list members = {0};
    uint32_t first = flow->rank[inference->core.items[0]];
    /* A loop's head may come a little before the core. */
    for (uint32_t rank = first - MIN(first, MAX_LEAD_INSTRUCTIONS); rank <= last; rank++) {
        flow_each_in(way, flow, flow->order[rank]) {
            if (!work_step(inference->work) || !flow_goes_back(flow, way) ||
                !work_is_own_loop(inference->work, way, inference->snippet, &members))
                continue;
            inference->facts[way->from] |= CLOSES_OWN_LOOP;
            inference->last_rank = MAX(inference->last_rank, flow->rank[way->from]);
        }
    }
    vec_each(member, &members)
        inference->facts[*member] |= IN_OWN_LOOP;
    vec_finish(&members);
    /* A loop of the caller's that does nothing but this call looks just the same. */
    if (inference->facts[inference->core.items[0]] & IN_OWN_LOOP &&
        inference->work->request->snippets[inference->snippet].is_in_block)
        work_doubt(inference->work, inference->snippet, DOUBT_UNROLLED);
}

/* The innermost call that is inlined into the snippet and has the instruction, or 0. */
static uint64_t inner_call_of(const struct inference *inference, uint32_t node)
{
    const struct snippet *own = &inference->work->request->snippets[inference->snippet];
    uint64_t address = instruction_at(inference, node)->address;
    for (size_t i = own->inner_count; i-- > 0;)
        if (address >= own->inner[i].range.start && address < own->inner[i].range.end)
            return own->inner[i].call;
    return 0;
}

/* Whether two instructions are copies of one. */
static bool is_twin(const struct inference *inference, uint32_t a, uint32_t b)
{
    const struct instruction *left = instruction_at(inference, a),
                             *right = instruction_at(inference, b);
    const struct line_row *row = work_row(inference->work, a),
                          *other = work_row(inference->work, b);
    return row->line == other->line && row->column == other->column && row->file == other->file &&
           left->flow == right->flow &&
           (left->flow != FLOW_CALL || left->target == right->target) &&
           (left->flow != FLOW_NEXT || left->mnemonic == right->mnemonic) &&
           inner_call_of(inference, a) == inner_call_of(inference, b);
}

static bool is_in_own_block(const struct inference *inference, uint32_t node)
{
    const struct snippet *own = &inference->work->request->snippets[inference->snippet];
    uint64_t address = instruction_at(inference, node)->address;
    for (size_t i = 0; i < own->block_count; i++)
        if (address >= own->blocks[i].start && address < own->blocks[i].end)
            return true;
    return false;
}

static void spread(struct inference *inference, struct node_list *reached, uint32_t node,
                   uint8_t fact)
{
    if (!(inference->facts[node] & fact))
        vec_push(reached, node);
    inference->facts[node] |= fact;
}

/* Marks what follows `node` before the host next decides or calls anything. */
static void mark_unbroken(struct inference *inference, uint32_t node)
{
    const struct flow_graph *flow = inference->flow;
    struct node_list open = {0};
    spread(inference, &open, node, UNBROKEN);
    for (size_t i = 0; i < open.count && work_step(inference->work); i++)
        flow_each_out(way, flow, open.items[i])
            if (!flow_goes_back(flow, way) && flow->rank[way->to] <= inference->last_rank &&
                !(work_is_decisive(inference->work, way->to) &&
                  work_is_foreign(inference->work, way->to, inference->snippet)))
                spread(inference, &open, way->to, UNBROKEN);
    vec_finish(&open);
}

/* Whether a twin of the first core instruction is that of another pass. It may also be from a
 * macro, or from a loop of the snippet's own that was unrolled. */
static bool is_repeat(struct inference *inference, uint32_t twin)
{
    struct snippet_work *work = inference->work;
    if (inference->facts[twin] & IN_OWN_LOOP)
        return false;
    if (!(inference->facts[twin] & UNBROKEN))
        return true;
    if (is_in_own_block(inference, twin) || instruction_at(inference, twin)->flow == FLOW_BRANCH)
        return false;
    bool is_sure =
        work_is_slow(work, twin) && work->request->snippets[inference->snippet].is_in_block;
    /* One statement often makes several like stores. */
    if (!is_sure && work_is_slow(work, twin))
        work_doubt(work, inference->snippet, DOUBT_UNROLLED);
    return is_sure;
}

/* Passes that were unrolled and then merged may share their core, but repeat the rest. */
static bool is_unrolled(struct inference *inference, size_t passes)
{
    size_t looked_at = 0, repeated = 0;
    vec_each(node, &inference->nodes) {
        if (!work_row(inference->work, *node)->line || is_in_own_block(inference, *node) ||
            inference->facts[*node] & IN_OWN_LOOP || looked_at == MAX_COMPARED)
            continue;
        size_t twins = 0;
        vec_each(other, &inference->nodes)
            twins += work_step(inference->work) && is_twin(inference, *node, *other);
        looked_at++;
        repeated += twins > MAX_TWINS * passes;
    }
    return 2 * repeated > looked_at;
}

static void find_restarts(struct inference *inference)
{
    uint32_t first = inference->core.items[0];
    size_t passes = 0;
    vec_each(node, &inference->core) {
        if (*node != first && is_twin(inference, first, *node) && is_repeat(inference, *node))
            inference->facts[*node] |= RESTARTS;
        passes += *node == first || inference->facts[*node] & RESTARTS;
        mark_unbroken(inference, *node);
    }
    /* The compiler may as well have repeated some of a line's code within one pass. */
    if (passes > 1 && inference->work->request->is_line)
        work_doubt(inference->work, inference->snippet, DOUBT_GUESSED);
    if (is_unrolled(inference, passes))
        work_doubt(inference->work, inference->snippet, DOUBT_UNROLLED);
}

static bool stays_in_pass(const struct inference *inference, const struct edge *way)
{
    const struct flow_graph *flow = inference->flow;
    if (way->from == NO_NODE || flow->rank[way->to] > inference->last_rank)
        return false;
    if (flow_goes_back(flow, way))
        return inference->facts[way->from] & CLOSES_OWN_LOOP;
    return !(inference->facts[way->to] & RESTARTS);
}

/* Appends the nodes that a pass can be at. */
static void find_hull(struct inference *inference, struct node_list *hull)
{
    const struct flow_graph *flow = inference->flow;
    struct node_list after = {0};
    vec_each(node, &inference->core) {
        spread(inference, &after, *node, AFTER_CORE);
        spread(inference, hull, *node, BEFORE_CORE);
    }
    for (size_t i = 0; i < after.count && work_step(inference->work); i++)
        flow_each_out(way, flow, after.items[i])
            if (stays_in_pass(inference, way))
                spread(inference, &after, way->to, AFTER_CORE);
    for (size_t i = 0; i < hull->count; i++)
        flow_each_in(way, flow, hull->items[i])
            if (stays_in_pass(inference, way) && inference->facts[way->from] & AFTER_CORE)
                spread(inference, hull, way->from, BEFORE_CORE);
    vec_finish(&after);
}

/* The first of the snippet's instructions on the straight way to `node`. */
static uint32_t lead_of(const struct inference *inference, uint32_t node)
{
    const struct snippet_work *work = inference->work;
    uint32_t lead = node;
    for (int i = 0, foreign = 0; i < MAX_LEAD_INSTRUCTIONS && foreign <= MAX_FOREIGN_IN_LEAD; i++) {
        const struct edge *way = flow_only_way_in(inference->flow, node);
        if (!way || !flow_straight_on(inference->flow, way->from) ||
            work_is_slow(work, way->from) || inference->facts[way->from] & BEFORE_CORE)
            break;
        node = way->from;
        if (work->owners[node] == inference->snippet)
            lead = node;
        else if (work->owners[node] != NO_SNIPPET)
            break;
        else
            foreign++;
    }
    return lead;
}

/* Whether a pass that began at `node` could end before it gets to the core. If not, `core` is
 * where it does. */
static bool may_miss_core(const struct inference *inference, uint32_t node, uint32_t *core)
{
    for (int i = 0; i < MAX_LEAD_INSTRUCTIONS && !(inference->facts[node] & IS_CORE); i++) {
        const struct flow_graph *flow = inference->flow;
        if (flow->first_out[node + 1] != flow->first_out[node] + 1)
            return true;
        node = flow->edges.items[flow->first_out[node]].to;
    }
    *core = node;
    return false;
}

static void add_starts(struct inference *inference, uint32_t node)
{
    struct snippet_work *work = inference->work;
    const struct flow_graph *flow = inference->flow;
    uint32_t lead = lead_of(inference, node);
    flow_each_in(way, flow, lead) {
        bool is_from_handler = way->from != NO_NODE && flow->rank[way->from] < flow->first_usual &&
                               flow->rank[node] >= flow->first_usual &&
                               node != inference->core.items[0];
        if (is_from_handler ||
            (stays_in_pass(inference, way) && inference->facts[way->from] & BEFORE_CORE &&
             !(inference->facts[node] & RESTARTS && lead != node)))
            continue;
        uint32_t core = node;
        if (may_miss_core(inference, node, &core)) {
            work_doubt(work, inference->snippet, DOUBT_THREADED);
            continue;
        }
        /* Where the host's decisions choose among several beginnings, one may have no code. */
        if (core != inference->core.items[0])
            work_doubt(work, inference->snippet, DOUBT_THREADED);
        vec_push(&work->starts, (struct pass_start){way, inference->snippet});
    }
}

void work_infer_entries(struct snippet_work *work, uint32_t snippet)
{
    struct inference inference = {.work = work, .flow = work->flow, .snippet = snippet};
    work_nodes_of(work, snippet, &inference.nodes);
    if (!inference.nodes.count)
        return;
    inference.facts = xcalloc(work->flow->graph.nodes.count, sizeof *inference.facts);
    find_core(&inference);
    find_own_loops(&inference);
    find_restarts(&inference);
    struct node_list hull = {0};
    find_hull(&inference, &hull);
    vec_each(node, &hull)
        add_starts(&inference, *node);
    vec_finish(&hull);
    vec_finish(&inference.nodes);
    vec_finish(&inference.core);
    free(inference.facts);
}
