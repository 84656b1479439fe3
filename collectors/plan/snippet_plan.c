/* Runs the steps of plan/snippets.h. */
#include "collectors/plan/outline.h"
#include "collectors/plan/snippet_work.h"

#include <string.h>

enum {
    MAX_STEPS = 20 * 1000 * 1000
};

static void limit_all(struct snippet_work *work, enum snippet_verdict verdict)
{
    for (uint32_t i = 0; i < work->request->count; i++)
        work_limit(work, i, verdict);
}

static bool any_is_timed(const struct snippet_work *work)
{
    for (size_t i = 0; i < work->request->count; i++)
        if (work->plan->outcomes[i].verdict == SNIPPET_TIMED)
            return true;
    return false;
}

static void find_owners(struct snippet_work *work)
{
    memset(work->owners, 0xff, work->flow->graph.nodes.count * sizeof *work->owners);
    uint32_t beginner = 0;
    for (uint32_t i = 0; i < work->request->count; i++) {
        struct node_list nodes = {0};
        beginner = work->request->snippets[i].is_remnant ? beginner : i;
        work_nodes_of(work, i, &nodes);
        vec_each(node, &nodes)
            work->owners[*node] = beginner;
        vec_finish(&nodes);
    }
}

/* Whether it is only what has been moved out of a pass that another snippet begins. */
static bool is_fragment(struct snippet_work *work, uint32_t index)
{
    const struct snippet *snippet = &work->request->snippets[index];
    return (snippet->is_merged || snippet->has_lost_marker) && work->request->count > 1 &&
           work_only_computes(work, index);
}

static void find_starts(struct snippet_work *work)
{
    for (uint32_t i = 0; i < work->request->count; i++) {
        const struct snippet *snippet = &work->request->snippets[i];
        size_t before = work->starts.count;
        if (snippet->marker_count && !snippet->is_remnant)
            work_find_marked_entries(work, i);
        else if (!snippet->is_remnant && !is_fragment(work, i))
            work_infer_entries(work, i);
        if (work->starts.count == before)
            work_limit(work, i, SNIPPET_ABSENT);
    }
    work_drop_merged_starts(work);
}

/* Of two passes that begin at one place, the first has no instructions before the second's. */
static void mark_starts(struct snippet_work *work)
{
    for (size_t i = work->starts.count; i-- > 0;) {
        const struct pass_start *start = &work->starts.items[i];
        uint8_t *marks = work_edge_marks(work, start->edge);
        if (*marks & EDGE_BEGINS)
            work_limit(work, start->snippet, SNIPPET_MIXED);
        *marks |= EDGE_BEGINS;
    }
}

static void keep_region(struct snippet_work *work)
{
    struct snippet_plan *plan = work->plan;
    for (uint32_t i = 0; i < work->flow->graph.nodes.count; i++) {
        if (!(work->marks[i] & WORK_REGION))
            continue;
        const struct instruction *instruction = &flow_node(work->flow, i)->instruction;
        if (!plan->region.count ||
            plan->region.items[plan->region.count - 1].end != instruction->address)
            vec_push(&plan->region, (struct range){instruction->address, instruction->address});
        plan->region.items[plan->region.count - 1].end += instruction->length;
    }
}

static void place_sites(struct snippet_work *work)
{
    struct snippet_plan *plan = work->plan;
    mark_starts(work);
    work_find_side_doors(work);
    work_find_doubts(work);
    if (any_is_timed(work))
        work_find_region(work);
    work_place_entries(work);
    if (any_is_timed(work) && !work_place_exits(work))
        limit_all(work, SNIPPET_UNTIMED);
    if (any_is_timed(work)) {
        keep_region(work);
        return;
    }
    size_t kept = 0;
    vec_each(site, &plan->sites)
        if (site->site.role == SITE_ENTRY || site->site.role == SITE_LAP)
            plan->sites.items[kept++] = *site;
    plan->sites.count = kept;
    plan->shares_exits = false;
}

static int compare_sites(const void *left, const void *right)
{
    const struct snippet_site *a = left, *b = right;
    uint64_t keys[][2] = {
        {a->site.address, b->site.address}, {a->site.role, b->site.role},
        {a->snippet, b->snippet},           {a->is_early, b->is_early},
        {a->abandons, b->abandons},         {a->site.condition, b->site.condition}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

/* Sorts the sites, and makes one of those that are alike or that cover both ways of a branch. */
static void tidy_sites(struct snippet_plan *plan)
{
    vec_sort(&plan->sites, compare_sites);
    size_t kept = 0;
    vec_each(site, &plan->sites) {
        struct snippet_site *last = kept ? &plan->sites.items[kept - 1] : NULL;
        struct snippet_site alike = *site;
        alike.site.condition = last ? last->site.condition : 0;
        if (!last || compare_sites(last, &alike) != 0 || site->site.role == SITE_LEAVE) {
            plan->sites.items[kept++] = *site;
            continue;
        }
        if (last->site.condition != site->site.condition)
            last->site.condition = MACHINE_ALWAYS;
        if (last->arrival.address != site->arrival.address)
            last->arrival.address = 0;
    }
    plan->sites.count = kept;
}

void snippets_plan(const struct flow_graph *flow, const struct outline *outline,
                   const struct snippet_request *request, struct snippet_plan *plan)
{
    *plan = (struct snippet_plan){xcalloc(request->count, sizeof *plan->outcomes),
                                  .on_fiber = outline->on_fiber};
    for (size_t i = 0; i < request->count; i++)
        plan->outcomes[i].verdict = !flow                                       ? SNIPPET_LOST
                                    : request->count_only || request->is_line   ? SNIPPET_COUNTED
                                    : outline->doubt || flow->graph.hidden_ways ? SNIPPET_UNTIMED
                                                                                : SNIPPET_TIMED;
    if (!flow)
        return;
    size_t count = flow->graph.nodes.count;
    struct snippet_work work = {
        .flow = flow,
        .request = request,
        .plan = plan,
        .owners = xcalloc(count, sizeof *work.owners),
        .marks = xcalloc(count, sizeof *work.marks),
        .edge_marks = xcalloc(flow->edges.count, sizeof *work.edge_marks),
        .stamps = xcalloc(count, sizeof *work.stamps),
        .steps_left = MAX_STEPS,
    };
    find_owners(&work);
    find_starts(&work);
    place_sites(&work);
    tidy_sites(plan);
    for (size_t i = 0; !work.steps_left && i < request->count; i++) {
        plan->outcomes[i].verdict = SNIPPET_LOST;
        plan->sites.count = 0;
    }
    vec_finish(&work.starts);
    free(work.owners);
    free(work.marks);
    free(work.edge_marks);
    free(work.stamps);
}

void snippet_plan_finish(struct snippet_plan *plan)
{
    free(plan->outcomes);
    vec_finish(&plan->sites);
    vec_finish(&plan->region);
}
