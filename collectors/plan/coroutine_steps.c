#include "collectors/plan/coroutine_steps.h"

#include "collectors/plan/resumptions.h"
#include "collectors/symbols/inlining.h"

/* A promise may have its own. */
#define OPERATOR_NEW "*operator new*"
#define OPERATOR_DELETE "*operator delete*"

enum {
    GCC_FIRST_AWAIT = 2, /* the state of one that waits at its initial suspension */
    NO_STATE = UINT16_MAX,
};

struct finder {
    struct planner *planner;
    struct image *image;
    const struct coroutine *coroutine;
    struct coroutine_steps *steps;
};

/* In one of its own functions. */
static void add_step(const struct finder *finder, const struct site *site, enum step_kind kind)
{
    struct coroutine_step step = {*site, kind, .base = MACHINE_FIRST_ARGUMENT,
                                  .has_parameters = kind == STEP_RESUME};
    if (kind == STEP_CREATE)
        step.base = MACHINE_RESULT;
    else if (kind == STEP_RESUME && finder->coroutine->frame.argument)
        step.base = MACHINE_SECOND_ARGUMENT;
    vec_push(&finder->steps->all, step);
}

/* The object is read at the exits, so they must come after the last store to it. */
static struct plan plain_plan(const struct finder *finder, uint64_t address,
                              enum plan_returns returns)
{
    struct plan_request request = {address, returns, .plain = true, .argument_count = 2,
                                   .own_exits_only = true};
    struct plan plan;
    plan_function(finder->planner, &request, &plan);
    return plan;
}

static bool add_calls(const struct finder *finder, uint64_t function, const char *callee,
                      enum step_kind kind)
{
    struct sites sites = {0};
    plan_calls_to(finder->planner, function, callee, kind == STEP_CREATE ? SITE_EXIT : SITE_ENTRY,
                  &sites);
    bool has_any = sites.count > 0;
    /* The first allocation is the object's, and the later ones are the body's. */
    if (kind == STEP_CREATE)
        sites.count = has_any;
    vec_each(site, &sites)
        add_step(finder, site, kind);
    vec_finish(&sites);
    return has_any;
}

/* For a function that runs the coroutine's body. False if its exits are not known. */
static bool add_runs(const struct finder *finder, uint64_t function)
{
    /* Clang does not mark the end of one that frees itself. */
    if (finder->coroutine->compiler == COROUTINE_CLANG)
        add_calls(finder, function, OPERATOR_DELETE, STEP_FREE);
    /* A panic ends a resumption too, and leaves a state that says so. */
    if (finder->coroutine->compiler == COROUTINE_RUSTC)
        add_calls(finder, function, "_Unwind_Resume", STEP_SUSPEND);
    struct plan plan = plain_plan(finder, function, RETURNS_SITES);
    vec_each(site, &plan.sites) {
        if (site->role == SITE_ENTRY && function == finder->coroutine->resume)
            add_step(finder, site, STEP_RESUME);
        else if (site->role != SITE_ENTRY && site->role != SITE_LAP)
            add_step(finder, site, STEP_SUSPEND);
    }
    bool is_timed = plan.kind == PLAN_SITES;
    plan_finish(&plan);
    return is_timed;
}

static bool find_drop_site(const struct finder *finder, const struct coroutine_drop *drop,
                           struct site *site)
{
    if (drop->address)
        return plan_site_at(finder->planner, drop->function, drop->address, site);
    struct plan plan = plain_plan(finder, drop->function, RETURNS_NONE);
    bool is_safe = plan.sites.count > 0;
    if (is_safe)
        *site = plan.sites.items[0];
    plan_finish(&plan);
    return is_safe;
}

/* Those of `dropped`, which holds the object at `offset`. False unless all are safe, and some
 * serve a cancellation: drops inside async functions alone leave out that of those functions' own
 * futures, which the compiler has then merged with like code. */
static bool add_drops(const struct finder *finder, const struct coroutine *dropped,
                      enum step_kind kind, uint32_t offset)
{
    struct coroutine_drops drops = coroutine_drops(finder->image, dropped);
    bool sees_all = true, sees_cancelling = false;
    vec_each(drop, &drops) {
        sees_cancelling |= !drop->address || !coroutine_at(finder->image, drop->function);
        struct coroutine_step step = {.kind = kind, drop->base, (int32_t)(drop->offset + offset)};
        if (find_drop_site(finder, drop, &step.site))
            vec_push(&finder->steps->all, step);
        else
            sees_all = false;
    }
    vec_finish(&drops);
    return sees_all && sees_cancelling;
}

/* A call begins in the resume function, unless the ramp has its own copy of the body's start. Then
 * it begins where the object is allocated. */
static bool add_start(const struct finder *finder)
{
    const struct coroutine *coroutine = finder->coroutine;
    bool is_gcc = coroutine->compiler == COROUTINE_GCC;
    if (coroutine->frame.is_lazy) {
        finder->steps->first_state = is_gcc ? GCC_FIRST_AWAIT : 0;
        return true;
    }
    if (!coroutine->ramp)
        return is_gcc;
    if (is_gcc && code_calls(finder->image, image_symbol_at(finder->image, coroutine->ramp),
                             coroutine->resume))
        return true;
    finder->steps->first_state = NO_STATE;
    if (!add_calls(finder, coroutine->ramp, OPERATOR_NEW, STEP_CREATE))
        return false;
    return add_runs(finder, coroutine->ramp);
}

/* Returns why it cannot be followed, or NULL. */
static const char *find_steps(const struct finder *finder)
{
    if (finder->coroutine->doubt)
        return finder->coroutine->doubt;
    if (!add_start(finder))
        return "the code that starts it was inlined, or allocates in an unknown way";
    if (!add_runs(finder, finder->coroutine->resume))
        return "not all of its exits are known";
    finder->steps->sees_drops = add_drops(finder, finder->coroutine, STEP_DROP, 0);
    return NULL;
}

void coroutine_steps_find(struct coroutine_steps *steps, struct planner *planner,
                          struct image *image, const struct coroutine *coroutine)
{
    *steps = (struct coroutine_steps){.coroutine = coroutine};
    steps->doubt = find_steps(&(struct finder){planner, image, coroutine, steps});
    if (steps->doubt)
        steps->all.count = 0;
}

/* A future that holds nothing to release has no drop of its own. Its host's may stand in. */
static bool add_drops_of_host(const struct finder *finder, uint64_t function,
                              const struct resumption_plan *plan)
{
    const struct coroutine *host = coroutine_at(finder->image, function);
    int argument = host && host->frame.argument ? MACHINE_SECOND_ARGUMENT : MACHINE_FIRST_ARGUMENT;
    uint32_t done = UINT32_MAX;
    bool sees_all = true;
    vec_each(start, &plan->sites) {
        if (start->site.role != SITE_ENTRY || start->copy == done)
            continue;
        done = start->copy;
        sees_all &= host && !host->doubt && start->argument == argument &&
                    coroutine_frame_awaits(&host->frame, &finder->coroutine->frame,
                                           start->argument_offset) &&
                    add_drops(finder, host, STEP_OUTER_DROP, start->argument_offset);
    }
    return sees_all;
}

/* For the copies in one host. Returns whether it has added all the ways to drop them. */
static bool add_copies(const struct finder *finder, const struct snippet *copies, size_t count,
                       int line)
{
    static const enum step_kind kinds[] = {
        [RESUMPTION_FIRST] = STEP_CREATE,
        [RESUMPTION_STARTS] = STEP_RESUME,
        [RESUMPTION_ENDS] = STEP_SUSPEND,
        [RESUMPTION_LAST] = STEP_RETURN,
    };
    struct resumption_request request = {copies, count, &finder->coroutine->frame, .line = line};
    for (uint32_t i = 0; i < count; i++)
        coroutine_find_object(finder->image, &copies[i], i, &request.hints);
    struct resumption_plan plan;
    plan_resumptions(finder->planner, &request, &plan);
    vec_each(each, &plan.sites)
        vec_push(&finder->steps->all,
                 (struct coroutine_step){each->site, kinds[each->role], each->base, each->offset,
                                         &copies[each->copy], each->has_parameters});
    for (size_t i = 0; i < count; i++)
        vec_push(&finder->steps->copies, (struct copy_outcome){&copies[i], plan.doubts[i]});
    bool sees_drops = finder->steps->sees_drops || add_drops_of_host(finder, copies->host, &plan);
    resumption_plan_finish(&plan);
    vec_finish(&request.hints);
    return sees_drops;
}

void coroutine_steps_find_inlined(struct coroutine_steps *steps, struct planner *planner,
                                  struct image *image, struct snippets *copies)
{
    const struct coroutine *coroutine = coroutine_of_copies(image, copies);
    *steps = (struct coroutine_steps){coroutine, .doubt = coroutine->doubt};
    if (steps->doubt)
        return;
    const struct finder finder = {planner, image, coroutine, steps};
    inlining_load(image, copies);
    steps->sees_drops = add_drops(&finder, coroutine, STEP_DROP, 0);
    size_t drop_count = steps->all.count;
    bool sees_drops = true;
    for (size_t first = 0, count = 0; first < copies->count; first += count) {
        count = snippets_group_size(copies, first);
        sees_drops &= add_copies(&finder, &copies->items[first], count, copies->line);
    }
    steps->sees_drops = sees_drops;
    if (steps->all.count > drop_count)
        return;
    steps->all.count = 0;
    steps->doubt = "the compiler has left too little of its code";
    vec_each(outcome, &steps->copies)
        steps->doubt = outcome->doubt ? outcome->doubt : steps->doubt;
}

void coroutine_steps_finish(struct coroutine_steps *steps)
{
    vec_finish(&steps->all);
    vec_finish(&steps->copies);
}

const char *step_kind_name(enum step_kind kind)
{
    static const char *const names[] = {
        [STEP_CREATE] = "create",   [STEP_RESUME] = "resume", [STEP_SUSPEND] = "suspend",
        [STEP_RETURN] = "return",   [STEP_FREE] = "free",     [STEP_DROP] = "drop",
        [STEP_OUTER_DROP] = "drop",
    };
    return names[kind];
}
