/* Joins outlines into plans, and chooses between sites and the trampoline. */
#include "collectors/plan/plan.h"
#include "collectors/plan/outline.h"
#include "collectors/plan/resumption_work.h"
#include "collectors/plan/snippet_work.h"

enum {
    MAX_KEPT_OUTLINES = 1024,
    MAX_KEPT_FLOWS = 128,
    MAX_COPIES_READ = 4, /* for their callees, which are much the same in each */
    MAX_BODIES = 32,
    MAX_PLAN_INSTRUCTIONS = 400000,
    MAX_PROOF_FUNCTIONS = 32,
    MAX_PROOF_DEPTH = 6,
    MAX_PROOF_INSTRUCTIONS = 20000,
};

struct planner {
    struct xrefs xrefs;
    struct table outlines;
    struct table flows; /* of the hosts of snippets; one that has none gives the planner itself */
};

struct planner *planner_create_from(struct code code)
{
    struct planner *planner = xcalloc(1, sizeof(*planner));
    planner->xrefs.code = code;
    return planner;
}

static void forget_outlines(struct planner *planner)
{
    table_each(entry, &planner->outlines)
        outline_destroy(entry->value);
    table_finish(&planner->outlines);
    table_each(entry, &planner->flows)
        flow_destroy(entry->value == planner ? NULL : entry->value);
    table_finish(&planner->flows);
}

void planner_destroy(struct planner *planner)
{
    if (!planner)
        return;
    forget_outlines(planner);
    xrefs_finish(&planner->xrefs);
    free(planner);
}

void planner_avoid_calls(struct planner *planner)
{
    if (!planner->xrefs.avoids_calls)
        forget_outlines(planner);
    planner->xrefs.avoids_calls = true;
}

/* Outlines stay valid until this is next called. */
static void limit_outlines(struct planner *planner)
{
    if (planner->outlines.count > MAX_KEPT_OUTLINES || planner->flows.count > MAX_KEPT_FLOWS)
        forget_outlines(planner);
}

static const struct outline *outline_of(struct planner *planner, const struct plan_request *request)
{
    uint64_t options = request->argument_count << 2 | request->plain << 1 | request->needs_result;
    uint64_t key = hash_number(hash_number(0, request->address), options);
    struct outline *outline = table_get(&planner->outlines, key);
    if (!outline) {
        outline = outline_create(&planner->xrefs, request);
        table_put(&planner->outlines, key, outline);
    }
    return outline;
}

/* The functions that a call can end in. */
struct closure {
    struct planner *planner;
    const struct plan_request *request;
    struct plan *plan;
    const struct outline *outlines[MAX_BODIES];
    float shares[MAX_BODIES];
    size_t instruction_count;
    float cost;
    const char *doubt;
};

static bool is_full(const struct closure *closure)
{
    return closure->plan->bodies.count == MAX_BODIES ||
           closure->instruction_count > MAX_PLAN_INSTRUCTIONS;
}

static bool add_body(struct closure *closure, const struct tail *tail, float share)
{
    struct plan *plan = closure->plan;
    vec_each(body, &plan->bodies)
        if (*body == tail->target)
            return true;
    if (is_full(closure))
        return false;
    struct plan_request request = *closure->request;
    request.address = tail->target;
    request.argument_count = 0;
    const struct outline *outline = outline_of(closure->planner, &request);
    closure->instruction_count += outline->instruction_count;
    if (outline->doubt || outline->on_fiber != plan->on_fiber)
        return false;
    closure->outlines[plan->bodies.count] = outline;
    closure->shares[plan->bodies.count] = share;
    vec_push(&plan->bodies, tail->target);
    return true;
}

static void follow_tail(struct closure *closure, const struct tail *tail, float share)
{
    struct plan *plan = closure->plan;
    struct site site = tail->site;
    if (tail->target == closure->request->address) {
        site.role = SITE_CHAIN;
        site.reason = "a tail jump that calls the function again";
        plan->lap_or_chain = true;
    } else if (!closure->request->own_exits_only && add_body(closure, tail, share)) {
        return;
    } else {
        site.past_limit = is_full(closure);
        plan->note = site.past_limit
                         ? "it can jump on to more functions than are followed: the time "
                           "of some calls ends at a tail jump"
                         : "the time ends at a tail jump to code that cannot be followed";
    }
    if (!tail->fit)
        closure->doubt = "the kernel cannot safely probe one of its exits";
    closure->cost += share * outline_site_cost(&site);
    vec_push(&plan->sites, site);
}

static void add_exits(struct closure *closure)
{
    struct plan *plan = closure->plan;
    for (size_t i = 0; i < plan->bodies.count; i++) {
        const struct outline *outline = closure->outlines[i];
        closure->cost += closure->shares[i] * outline->exit_cost;
        vec_each(site, &outline->exits) {
            vec_push(&plan->sites, *site);
            if (site->role == SITE_LEAVE && !site->import_slot)
                plan->note = "the time ends at a tail jump through a pointer";
        }
        vec_each(tail, &outline->tails)
            follow_tail(closure, tail, closure->shares[i] * tail->share);
    }
}

struct proof {
    struct planner *planner;
    size_t function_count, instruction_count;
};

/* The bound on the depth also rules out recursion, which could pass the kernel's limit on nesting.
 */
// NOLINTNEXTLINE(misc-no-recursion)
static bool prove_contained(struct proof *proof, const struct outline *outline, int depth)
{
    proof->instruction_count += outline->instruction_count;
    if (!outline->self_contained || depth == MAX_PROOF_DEPTH ||
        ++proof->function_count > MAX_PROOF_FUNCTIONS ||
        proof->instruction_count > MAX_PROOF_INSTRUCTIONS)
        return false;
    vec_each(callee, &outline->callees)
        if (callee->import_slot)
            return false;
    vec_each(callee, &outline->callees) {
        struct plan_request request = {.address = callee->address};
        if (!prove_contained(proof, outline_of(proof->planner, &request), depth + 1))
            return false;
    }
    return true;
}

static bool can_take_trampoline(const struct planner *planner, const struct outline *outline)
{
    return !planner->xrefs.code.is_go && outline->bare_entry.address && !outline->laps.count &&
           !outline->untimed;
}

static bool prefers_trampoline(const struct closure *closure)
{
    const struct outline *outline = closure->outlines[0];
    struct proof proof = {.planner = closure->planner};
    return closure->request->returns == RETURNS_AUTO && !closure->request->plain &&
           can_take_trampoline(closure->planner, outline) && !closure->plan->lap_or_chain &&
           outline_site_cost(&outline->bare_entry) + COST_TRAMPOLINE <
               outline_site_cost(&outline->entry) + closure->cost &&
           prove_contained(&proof, outline, 0);
}

/* Starts the plan afresh, with no exits. */
static void set_entry(struct plan *plan, const struct outline *outline, enum plan_kind kind,
                      const char *note)
{
    plan->kind = kind;
    plan->note = note;
    plan->sites.count = 0;
    if (kind != PLAN_TRAMPOLINE)
        plan->bodies.count = 1;
    plan->lap_or_chain = outline->laps.count > 0;
    vec_push(&plan->sites, kind == PLAN_TRAMPOLINE ? outline->bare_entry : outline->entry);
    vec_each(lap, &outline->laps)
        vec_push(&plan->sites, *lap);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if ((a->role == SITE_ENTRY) != (b->role == SITE_ENTRY))
        return COMPARE(a->role, b->role);
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (a->role != b->role)
        return COMPARE(a->role, b->role);
    return a->body != b->body ? COMPARE(a->body, b->body) : COMPARE(a->condition, b->condition);
}

/* Sorts the sites, and makes one of two that cover both ways of a branch. */
static void tidy_sites(struct plan *plan)
{
    vec_sort(&plan->sites, compare_sites);
    size_t kept = 0;
    vec_each(site, &plan->sites) {
        struct site *last = kept ? &plan->sites.items[kept - 1] : NULL;
        if (last && last->address == site->address && last->role == site->role &&
            last->body == site->body && last->frame_offset == site->frame_offset &&
            last->import_slot == site->import_slot &&
            last->condition == isa_opposite(site->condition))
            last->condition = MACHINE_ALWAYS;
        else
            plan->sites.items[kept++] = *site;
    }
    plan->sites.count = kept;
}

static void plan_timing(struct planner *planner, const struct plan_request *request,
                        const struct outline *outline, struct plan *plan)
{
    struct closure closure = {
        .planner = planner,
        .request = request,
        .plan = plan,
        .outlines = {outline},
        .shares = {1},
    };
    set_entry(plan, outline, PLAN_SITES, outline->remark);
    size_t entry_count = plan->sites.count;
    add_exits(&closure);
    if (closure.doubt) {
        set_entry(plan, outline, PLAN_COUNT_ONLY, closure.doubt);
    } else if (plan->sites.count == entry_count) {
        plan->never_returns = true;
        plan->note = "it never returns";
    } else if (prefers_trampoline(&closure)) {
        set_entry(plan, outline, PLAN_TRAMPOLINE, outline->remark);
    }
}

void plan_function(struct planner *planner, const struct plan_request *request, struct plan *plan)
{
    limit_outlines(planner);
    const struct outline *outline = outline_of(planner, request);
    *plan = (struct plan){.kind = PLAN_REFUSED, .note = outline->refusal};
    if (outline->refusal)
        return;
    plan->on_fiber = outline->on_fiber;
    vec_push(&plan->bodies, request->address);

    if (request->returns == RETURNS_NONE)
        set_entry(plan, outline, PLAN_COUNT_ONLY, NULL);
    else if (request->returns == RETURNS_TRAMPOLINE && can_take_trampoline(planner, outline))
        set_entry(plan, outline, PLAN_TRAMPOLINE, outline->remark);
    else if (outline->doubt || outline->untimed)
        set_entry(plan, outline, PLAN_COUNT_ONLY,
                  outline->doubt ? outline->doubt : outline->untimed);
    else
        plan_timing(planner, request, outline, plan);
    tidy_sites(plan);
}

/* NULL if the function's code cannot be followed. */
static const struct flow_graph *flow_of(struct planner *planner, const struct outline *outline,
                                        uint64_t host)
{
    void *flow = table_get(&planner->flows, host);
    if (!flow) {
        flow = outline->refusal ? NULL : flow_create(&planner->xrefs, host);
        table_put(&planner->flows, host, flow = flow ? flow : planner);
    }
    return flow == planner ? NULL : flow;
}

void plan_snippets(struct planner *planner, const struct snippet_request *request,
                   struct snippet_plan *plan)
{
    limit_outlines(planner);
    uint64_t host = request->snippets->host;
    const struct outline *outline = outline_of(planner, &(struct plan_request){.address = host});
    snippets_plan(flow_of(planner, outline, host), outline, request, plan);
}

void plan_resumptions(struct planner *planner, const struct resumption_request *request,
                      struct resumption_plan *plan)
{
    limit_outlines(planner);
    uint64_t host = request->copies->host;
    const struct outline *outline = outline_of(planner, &(struct plan_request){.address = host});
    resumptions_plan(outline->doubt ? NULL : flow_of(planner, outline, host), request, plan);
}

size_t plan_snippet_callees(struct planner *planner, const struct snippets *snippets,
                            struct callees *callees)
{
    size_t pointer_calls = 0;
    for (size_t i = 0; i < MIN(snippets->count, MAX_COPIES_READ); i++) {
        limit_outlines(planner);
        uint64_t host = snippets->items[i].host;
        const struct flow_graph *flow =
            flow_of(planner, outline_of(planner, &(struct plan_request){.address = host}), host);
        pointer_calls += flow ? snippet_callees(flow, &snippets->items[i], callees) : 1;
    }
    return pointer_calls;
}

void plan_finish(struct plan *plan)
{
    vec_finish(&plan->sites);
    vec_finish(&plan->bodies);
}

const char *site_role_name(enum site_role role)
{
    static const char *const names[] = {
        [SITE_ENTRY] = "entry", [SITE_LAP] = "lap",     [SITE_CHAIN] = "chain",
        [SITE_EXIT] = "exit",   [SITE_LEAVE] = "leave",
    };
    return names[role];
}

bool plan_caller_exit(struct planner *planner, uint64_t return_address, struct site *site)
{
    return caller_exit_find(&planner->xrefs, return_address, site);
}

bool plan_landings(struct planner *planner, uint64_t address, struct sites *sites)
{
    return landings_find(&planner->xrefs, address, sites);
}

void plan_calls_to(struct planner *planner, uint64_t address, const char *glob, enum site_role role,
                   struct sites *sites)
{
    calls_to_find(&planner->xrefs, address, glob, role, sites);
}

bool plan_site_at(struct planner *planner, uint64_t function, uint64_t address, struct site *site)
{
    return site_at_find(&planner->xrefs, function, address, site);
}

size_t plan_callees(struct planner *planner, uint64_t address, struct callees *callees)
{
    return outline_find_callees(&planner->xrefs, address, callees);
}
