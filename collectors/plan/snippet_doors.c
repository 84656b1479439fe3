/*
 * Corrects the starts where a compiler has rearranged a snippet's beginning. An optimiser that
 * knows how a branch will go on some path *threads* that path past the branch, and GCC drops the
 * markers on the way. Compilers also *merge* like code from two places, and then describe it as
 * either's.
 */
#include "collectors/plan/snippet_work.h"

enum {
    MAX_GLANCE_INSTRUCTIONS = 256
};

/* Besides a snippet or NO_SNIPPET, what the pass that began last may be of, on the ways to a node.
 */
#define OF_SEVERAL (NO_SNIPPET - 1)
#define NOT_MET (NO_SNIPPET - 2)

struct doors {
    struct snippet_work *work;
    uint32_t *begun;  /* for each edge: the snippet that begins there, or NO_SNIPPET */
    uint32_t *latest; /* for each node: the snippet whose pass began last */
};

static uint32_t *begun_on(const struct doors *doors, const struct edge *way)
{
    return &doors->begun[way - doors->work->flow->edges.items];
}

static uint32_t latest_on(const struct doors *doors, const struct edge *way)
{
    if (*begun_on(doors, way) != NO_SNIPPET)
        return *begun_on(doors, way);
    if (way->from == NO_NODE)
        return way->to == 0 ? NO_SNIPPET : NOT_MET;
    return flow_goes_back(doors->work->flow, way) ? NOT_MET : doors->latest[way->from];
}

static uint32_t joined(uint32_t a, uint32_t b)
{
    if (a == NOT_MET)
        return b;
    return b == NOT_MET || a == b ? a : OF_SEVERAL;
}

/* The copy with markers to whose branch `node` leads straight, by no call but that copy's. */
static uint32_t threaded_into(const struct doors *doors, uint32_t node)
{
    const struct snippet_work *work = doors->work;
    const struct flow_graph *flow = work->flow;
    for (int i = 0; i < MAX_GLANCE_INSTRUCTIONS; i++) {
        const struct instruction *instruction = &flow_node(flow, node)->instruction;
        uint32_t owner = work->owners[node];
        if (instruction->flow == FLOW_BRANCH)
            return owner != NO_SNIPPET && work->request->snippets[owner].marker_count ? owner
                                                                                      : NO_SNIPPET;
        const struct edge *way = &flow->edges.items[flow->first_out[node]];
        if (flow->first_out[node] == flow->first_out[node + 1] || way->kind != EDGE_NEXT ||
            *begun_on(doors, way) != NO_SNIPPET ||
            (owner == NO_SNIPPET && work_is_slow(work, node)))
            break;
        node = way->to;
    }
    return NO_SNIPPET;
}

static void try_door(struct doors *doors, const struct edge *way)
{
    struct snippet_work *work = doors->work;
    bool is_threshold =
        work->owners[way->to] != NO_SNIPPET || !flow_only_way_in(work->flow, way->to);
    uint32_t snippet = is_threshold ? threaded_into(doors, way->to) : NO_SNIPPET;
    if (snippet == NO_SNIPPET)
        return;
    *work_edge_marks(work, way) |= EDGE_BEGINS;
    *begun_on(doors, way) = snippet;
    vec_push(&work->starts, (struct pass_start){way, snippet});
    work_doubt(work, snippet, DOUBT_GUESSED);
}

void work_find_side_doors(struct snippet_work *work)
{
    const struct flow_graph *flow = work->flow;
    struct doors doors = {work, xcalloc(flow->edges.count, sizeof *doors.begun),
                          xcalloc(flow->graph.nodes.count, sizeof *doors.latest)};
    vec_each(edge, &flow->edges)
        *begun_on(&doors, edge) = NO_SNIPPET;
    vec_each(start, &work->starts)
        *begun_on(&doors, start->edge) = start->snippet;
    for (uint32_t rank = 0; rank < flow->count; rank++) {
        uint32_t node = flow->order[rank], owner = work->owners[node], latest = NOT_MET;
        flow_each_in(way, flow, node) {
            if (!work->request->is_line && latest_on(&doors, way) == NO_SNIPPET && work_step(work))
                try_door(&doors, way);
            latest = joined(latest, latest_on(&doors, way));
        }
        doors.latest[node] = latest;
        /* Calls that never return are merged all the time, and say little. */
        bool goes_on = flow->first_out[node] < flow->first_out[node + 1];
        if (owner != NO_SNIPPET && latest != owner && latest != NOT_MET &&
            ((goes_on && work_is_decisive(work, node)) || work_leaves_host(work, node)))
            work_doubt(work, owner, DOUBT_THREADED);
    }
    free(doors.begun);
    free(doors.latest);
}

/* Whether the start comes out of another copy's pass, with no decision or call of the host's since,
 * and one of the two copies is merged code. */
static bool continues_pass(struct snippet_work *work, const struct pass_start *start)
{
    const struct flow_graph *flow = work->flow;
    const struct snippet *snippets = work->request->snippets;
    uint32_t stamp = ++work->last_stamp;
    VEC(const struct edge *) open = {0};
    vec_push(&open, start->edge);
    bool continues = false;
    for (size_t i = 0; !continues && i < MIN(open.count, MAX_GLANCE_INSTRUCTIONS); i++) {
        uint32_t node = open.items[i]->from;
        if (node == NO_NODE || work->stamps[node] == stamp || flow_goes_back(flow, open.items[i]))
            continue;
        work->stamps[node] = stamp;
        uint32_t owner = work->owners[node];
        if (owner != NO_SNIPPET && owner != start->snippet)
            continues = snippets[start->snippet].is_merged ||
                        (snippets[owner].is_merged && work_stays_in_place(work, node));
        if (!(work_is_decisive(work, node) && work_is_foreign(work, node, start->snippet)))
            flow_each_in(way, flow, node)
                vec_push(&open, way);
    }
    vec_finish(&open);
    return continues;
}

/* Two copies that begin where ways join have been merged, and each way is the beginning of one. */
static bool is_second_at_join(struct snippet_work *work, const struct pass_start *start)
{
    const struct edge *first = work->flow->first_in[start->edge->to];
    if (!first->next_in || !work->request->snippets[start->snippet].marker_count)
        return false;
    vec_each(other, &work->starts)
        if (other < start && other->edge == start->edge && work_step(work))
            return true;
    return false;
}

void work_drop_merged_starts(struct snippet_work *work)
{
    bool has_merged = false;
    for (size_t i = 0; i < work->request->count; i++)
        has_merged |= work->request->snippets[i].is_merged;
    size_t kept = 0;
    vec_each(start, &work->starts) {
        if (is_second_at_join(work, start) || (has_merged && continues_pass(work, start))) {
            work_doubt(work, start->snippet, DOUBT_MERGED);
            continue;
        }
        if (work->request->snippets[start->snippet].is_merged)
            work_doubt(work, start->snippet, DOUBT_GUESSED);
        work->starts.items[kept++] = *start;
    }
    work->starts.count = kept;
}
