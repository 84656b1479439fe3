/*
 * An outline is what is kept of a function once its graph is gone: the sites in its own code, and
 * where it jumps and calls to. A plan joins the outlines along a function's tail jumps.
 */
#pragma once

#include "collectors/plan/graph.h"

/* What a hit costs, relative to one on an emulated instruction. */
#define COST_EMULATED 1.0F
#define COST_STEPPED 8.0F
#define COST_TRAMPOLINE 1.1F

struct tail {
    struct site site; /* a SITE_LEAVE on the jump, for when it is not followed */
    bool fit;         /* `site` may be probed */
    uint64_t target;
    float share;
};

struct outline {
    const char *refusal; /* why it has no entry */
    const char *doubt;   /* why its exits are not known */
    const char *untimed; /* why its entry will do only for counting */
    const char *remark;  /* why its times may mislead */

    struct site entry;
    struct site bare_entry; /* with the return address on top of the stack; or its address is 0 */
    struct sites laps;
    struct sites exits;
    VEC(struct tail) tails;
    float exit_cost; /* of an average call, up to its tail jumps */

    struct callees callees;
    size_t pointer_calls;
    size_t instruction_count;
    bool on_fiber;
    bool self_contained; /* its own code would not notice or upset a changed return address */
};

struct outline *outline_create(struct xrefs *xrefs, const struct plan_request *request);
void outline_destroy(struct outline *outline);
/* See plan_callees. */
size_t outline_find_callees(struct xrefs *xrefs, uint64_t address, struct callees *callees);

/* For the steps of making one. */
struct site outline_site(const struct graph *graph, uint32_t node, enum site_role role,
                         const char *reason);
/* Whether the node may carry a probe that needs no single step. */
bool outline_is_emulated(const struct node *node);
float outline_site_cost(const struct site *site);
/* Go calls the runtime for more stack, then starts the function again. Gives the jump that does so,
 * if straight code leads from `index` through the call to it, or else NO_NODE. */
uint32_t outline_find_restart(const struct graph *graph, uint32_t index);
void outline_place_entry(struct outline *outline, struct graph *graph,
                         const struct plan_request *request);
void outline_place_exits(struct outline *outline, struct graph *graph,
                         const struct plan_request *request);

/* The straight-line work that a moved site leaves outside the measured time. */
struct slack {
    uint8_t instructions, pointer_accesses;
};

/* False if the node is slow, or one too many. */
bool slack_add(struct slack *slack, const struct node *node);

bool caller_exit_find(struct xrefs *xrefs, uint64_t return_address, struct site *site);
void calls_to_find(struct xrefs *xrefs, uint64_t address, const char *glob, enum site_role role,
                   struct sites *sites);
bool site_at_find(struct xrefs *xrefs, uint64_t function, uint64_t address, struct site *site);
bool landings_find(struct xrefs *xrefs, uint64_t address, struct sites *sites);
