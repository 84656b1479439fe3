/* What the steps of plan/resumptions.h share. They follow one object at a time. */
#pragma once

#include "collectors/arch/transfers.h"
#include "collectors/plan/resumptions.h"
#include "collectors/plan/values.h"

#define NO_COPY UINT32_MAX

/* Where the body can be before an instruction. Each node has a set of these. */
enum phase {
    PHASE_IDLE = 1 << 0,
    PHASE_LEFT = 1 << 1,  /* idle, though a branch of the body's may follow its last store */
    PHASE_READY = 1 << 2, /* the state has been loaded or set to 0, so the body may start */
    PHASE_RUNNING = 1 << 3,
    PHASE_UNSURE = 1 << 4, /* running, unless it has been suspended without a store that we see */

    PHASES_INSIDE = PHASE_RUNNING | PHASE_UNSURE,
};

/* What an instruction does, in one phase or in any of a set. */
struct passage {
    uint8_t phases;  /* after it */
    bool starts;     /* a resumption */
    bool sets_state; /* and so ends one */
    bool is_past_end;
    const char *doubt;
};

/* The address of an object's state. It has several where the pointer to it comes from several
 * places. */
struct state_address {
    struct value value;
    uint32_t copy;
};

struct resumption_work {
    const struct flow_graph *flow;
    const struct resumption_request *request;
    struct resumption_plan *plan;
    struct values values;
    VEC(struct state_address) addresses;
    uint32_t *owners;  /* for each node: its copy, or NO_COPY */
    uint32_t *leaders; /* for each copy: the first with the same object, or NO_COPY without one */
    size_t steps_left; /* at 0, the plan is given up */

    uint32_t leader; /* of the object that is being followed */
    uint8_t *phases; /* for each node */
};

static inline bool resumption_spend(struct resumption_work *work, size_t steps)
{
    work->steps_left -= MIN(steps, work->steps_left);
    return work->steps_left;
}

/* Whether only an exception leads to the node. */
static inline bool resumption_is_unwinding(const struct resumption_work *work, uint32_t node)
{
    return work->flow->rank[node] < work->flow->first_usual;
}

/* resumption_objects.c */

/* Fills `owners`, `leaders` and `addresses`. */
void resumption_find_objects(struct resumption_work *work);
/* Completes the addresses of one object. False if they contradict each other. */
bool resumption_settle_object(struct resumption_work *work);
/* The address of the object's state in terms of `symbol`, or NULL. */
const struct value *resumption_state_by(const struct resumption_work *work, uint32_t symbol);

/* resumption_phases.c */

bool resumption_touches_state(const struct resumption_work *work, uint32_t node);
/* Whether it is a call that returns, or something else that can take any length of time. */
bool resumption_is_slow(const struct resumption_work *work, uint32_t node);
struct passage resumption_pass(const struct resumption_work *work, uint32_t node, uint8_t phases);
/* Fills `phases`. This and the next return why the object cannot be followed, or NULL. */
const char *resumption_find_phases(struct resumption_work *work);

/* resumption_sites.c */
const char *resumption_place_sites(struct resumption_work *work);

/* resumption_plan.c: `flow` may be NULL. */
void resumptions_plan(const struct flow_graph *flow, const struct resumption_request *request,
                      struct resumption_plan *plan);
