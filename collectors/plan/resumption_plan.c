/* Follows the object of each copy in turn. */
#include "collectors/plan/resumption_work.h"

#include <string.h>

enum {
    MOST_STEPS = 8000000, /* bytes of ranges, and nodes for each object */
};

static const char *follow(struct resumption_work *work, bool *is_covered)
{
    size_t count = work->flow->graph.nodes.count;
    memset(work->phases, 0, count);
    if (!resumption_settle_object(work))
        return "its debug information gives several places for its future";
    const char *doubt = resumption_find_phases(work);
    doubt = doubt ? doubt : resumption_place_sites(work);
    for (size_t node = 0; node < count && !doubt; node++)
        is_covered[node] |= (work->phases[node] & PHASES_INSIDE) != 0;
    return doubt;
}

/* A copy with no object may be only what the compiler has merged or hoisted of other copies. */
static void check_other_copies(struct resumption_work *work, const bool *is_covered)
{
    const struct flow_graph *flow = work->flow;
    for (uint32_t rank = flow->first_usual; rank < flow->count; rank++) {
        uint32_t node = flow->order[rank], copy = work->owners[node];
        if (copy == NO_COPY || work->leaders[copy] != NO_COPY || is_covered[node])
            continue;
        const struct instruction *instruction = &flow_node(flow, node)->instruction;
        if (resumption_is_slow(work, node) || instruction->flow == FLOW_BRANCH ||
            (instruction->traits & TRAIT_STORES && instruction->traits & TRAIT_FOLLOWS_POINTER))
            work->plan->doubts[copy] = "the debug information does not say where its future is";
    }
}

static bool follow_all(struct resumption_work *work)
{
    size_t count = work->flow->graph.nodes.count;
    resumption_find_objects(work);
    bool *is_covered = xcalloc(count, sizeof *is_covered);
    for (uint32_t copy = 0; copy < work->request->count; copy++) {
        work->leader = work->leaders[copy];
        if (work->leader == copy && resumption_spend(work, count))
            work->plan->doubts[copy] = follow(work, is_covered);
        else if (work->leader != NO_COPY)
            work->plan->doubts[copy] = work->plan->doubts[work->leader];
    }
    check_other_copies(work, is_covered);
    free(is_covered);
    return work->steps_left;
}

void resumptions_plan(const struct flow_graph *flow, const struct resumption_request *request,
                      struct resumption_plan *plan)
{
    *plan = (struct resumption_plan){.doubts = xcalloc(request->count, sizeof *plan->doubts)};
    size_t count = flow ? flow->graph.nodes.count : 1;
    struct resumption_work work = {flow,
                                   request,
                                   plan,
                                   .owners = xcalloc(count, sizeof *work.owners),
                                   .leaders = xcalloc(request->count, sizeof *work.leaders),
                                   .phases = xcalloc(count, sizeof *work.phases),
                                   .steps_left = MOST_STEPS};
    if (!flow || !values_find(&work.values, flow) || !follow_all(&work)) {
        plan->sites.count = 0;
        for (size_t copy = 0; copy < request->count; copy++)
            plan->doubts[copy] = "the function that holds it is too intricate to follow";
    }
    values_finish(&work.values);
    vec_finish(&work.addresses);
    free(work.owners);
    free(work.leaders);
    free(work.phases);
}

void resumption_plan_finish(struct resumption_plan *plan)
{
    vec_finish(&plan->sites);
    free(plan->doubts);
}
