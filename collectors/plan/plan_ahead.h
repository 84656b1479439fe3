/*
 * Planning all functions of a large program takes seconds. This has other threads make plans ahead
 * of the one that needs them. They are the same plans: a plan depends only on the code.
 */
#pragma once

#include "collectors/plan/plan.h"

struct plan_ahead;
struct plan_requests VEC_OF(struct plan_request);

/* Takes over the requests, which are in the order of need. NULL if threads would not pay. */
struct plan_ahead *plan_ahead_create(struct image *image, struct plan_requests requests,
                                     bool avoids_calls);
void plan_ahead_destroy(struct plan_ahead *ahead);

/* Like plan_function, for any request, and never waits. `ahead` may be NULL. */
void plan_ahead_take(struct plan_ahead *ahead, struct image *image, struct planner *planner,
                     const struct plan_request *request, struct plan *plan);
