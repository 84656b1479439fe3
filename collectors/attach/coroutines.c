#include "collectors/attach/coroutines.h"

#include "collectors/arch/operands.h"
#include "collectors/attach/layouts.h"
#include "collectors/attach/uprobes.h"
#include "collectors/rows/bodies.h"

/* A promise may have its own. */
#define OPERATOR_NEW "*operator new*"
#define OPERATOR_DELETE "*operator delete*"

enum {
    GCC_FIRST_AWAIT = 2, /* the state of one that waits at its initial suspension */
    NO_STATE = UINT16_MAX,
};

struct step_site {
    struct site site;
    enum pd_coroutine_step step;
    struct coroutine_drop drop; /* for PD_COROUTINE_DROP */
};

/* All of a coroutine's sites are found before any is placed. */
struct steps {
    struct planner *planner;
    struct image *image;
    const struct coroutine *coroutine;
    VEC(struct step_site) all;
    uint16_t first_state;
    bool sees_drops;
};

/* The object is read at the exits, so they must come after the last store to it. */
static struct plan plain_plan(const struct steps *steps, uint64_t address,
                              enum plan_returns returns)
{
    struct plan_request request = {address, returns, .plain = true, .argument_count = 2,
                                   .own_exits_only = true};
    struct plan plan;
    plan_function(steps->planner, &request, &plan);
    return plan;
}

static bool add_calls(struct steps *steps, uint64_t function, const char *callee,
                      enum pd_coroutine_step step)
{
    struct sites sites = {0};
    plan_calls_to(steps->planner, function, callee,
                  step == PD_COROUTINE_CREATE ? SITE_EXIT : SITE_ENTRY, &sites);
    bool has_any = sites.count > 0;
    /* The first allocation is the object's, and the later ones are the body's. */
    if (step == PD_COROUTINE_CREATE)
        sites.count = has_any;
    vec_each(site, &sites)
        vec_push(&steps->all, (struct step_site){*site, .step = step});
    vec_finish(&sites);
    return has_any;
}

/* For a function that runs the coroutine's body. False if its exits are not known. */
static bool add_runs(struct steps *steps, uint64_t function)
{
    /* Clang does not mark the end of one that frees itself. */
    if (steps->coroutine->compiler == COROUTINE_CLANG)
        add_calls(steps, function, OPERATOR_DELETE, PD_COROUTINE_FREE);
    /* A panic ends a resumption too, and leaves a state that says so. */
    if (steps->coroutine->compiler == COROUTINE_RUSTC)
        add_calls(steps, function, "_Unwind_Resume", PD_COROUTINE_SUSPEND);
    struct plan plan = plain_plan(steps, function, RETURNS_SITES);
    vec_each(site, &plan.sites) {
        if (site->role == SITE_ENTRY && function == steps->coroutine->resume)
            vec_push(&steps->all, (struct step_site){*site, .step = PD_COROUTINE_RESUME});
        else if (site->role != SITE_ENTRY && site->role != SITE_LAP)
            vec_push(&steps->all, (struct step_site){*site, .step = PD_COROUTINE_SUSPEND});
    }
    bool is_timed = plan.kind == PLAN_SITES;
    plan_finish(&plan);
    return is_timed;
}

static bool find_drop_site(const struct steps *steps, const struct coroutine_drop *drop,
                           struct site *site)
{
    if (drop->address)
        return plan_site_at(steps->planner, drop->function, drop->address, site);
    struct plan plan = plain_plan(steps, drop->function, RETURNS_NONE);
    bool is_safe = plan.sites.count > 0;
    if (is_safe)
        *site = plan.sites.items[0];
    plan_finish(&plan);
    return is_safe;
}

static void add_drops(struct steps *steps)
{
    struct coroutine_drops drops = coroutine_drops(steps->image, steps->coroutine);
    steps->sees_drops = drops.count > 0;
    vec_each(drop, &drops) {
        struct site site;
        if (find_drop_site(steps, drop, &site))
            vec_push(&steps->all, (struct step_site){site, PD_COROUTINE_DROP, *drop});
        else
            steps->sees_drops = false;
    }
    vec_finish(&drops);
}

/* A call begins in the resume function, unless the ramp has its own copy of the body's start. Then
 * it begins where the object is allocated. */
static bool add_start(struct steps *steps)
{
    const struct coroutine *coroutine = steps->coroutine;
    bool is_gcc = coroutine->compiler == COROUTINE_GCC;
    if (coroutine->frame.is_lazy) {
        steps->first_state = is_gcc ? GCC_FIRST_AWAIT : 0;
        return true;
    }
    if (!coroutine->ramp)
        return is_gcc;
    if (is_gcc &&
        code_calls(steps->image, image_symbol_at(steps->image, coroutine->ramp), coroutine->resume))
        return true;
    steps->first_state = NO_STATE;
    if (!add_calls(steps, coroutine->ramp, OPERATOR_NEW, PD_COROUTINE_CREATE))
        return false;
    return add_runs(steps, coroutine->ramp);
}

/* Returns why it cannot be followed, or NULL. */
static const char *find_steps(struct steps *steps)
{
    if (steps->coroutine->doubt)
        return steps->coroutine->doubt;
    if (!add_start(steps))
        return "the code that starts it was inlined, or allocates in an unknown way";
    if (!add_runs(steps, steps->coroutine->resume))
        return "not all of its exits are known";
    add_drops(steps);
    return NULL;
}

static struct pd_action action_for(const struct steps *steps, const struct step_site *step)
{
    const struct coroutine *coroutine = steps->coroutine;
    int argument = step->step == PD_COROUTINE_RESUME ? coroutine->frame.argument : 0;
    struct pd_operand object = step->step == PD_COROUTINE_CREATE
                                   ? operand_of_result(0, false)
                                   : operand_of_argument(argument, false, 0);
    bool is_drop = step->step == PD_COROUTINE_DROP;
    if (is_drop)
        object = operand_of_register(step->drop.base);
    return (struct pd_action){
        .coroutine = {coroutine->frame.state_offset, steps->first_state, object.base},
        .frame_offset = is_drop ? (int32_t)step->drop.offset : step->site.frame_offset,
        .past_return = is_drop ? 0 : (int32_t)(step->site.address - coroutine->resume),
        .kind = PD_ACTION_COROUTINE,
        .condition = step->site.condition,
        .flags = (coroutine->compiler == COROUTINE_RUSTC ? PD_RUST : 0) |
                 (coroutine->frame.state_bytes > 1 ? PD_WIDE_STATE : 0),
        .point = (uint8_t)step->step,
    };
}

static bool place_step(struct probes *probes, struct live_row *row, const struct steps *steps,
                       const struct step_site *step)
{
    static const char *const roles[] = {
        [PD_COROUTINE_CREATE] = "create",   [PD_COROUTINE_RESUME] = "resume",
        [PD_COROUTINE_SUSPEND] = "suspend", [PD_COROUTINE_FREE] = "free",
        [PD_COROUTINE_DROP] = "drop",
    };
    const struct site *site = &step->site;
    struct pd_action action = action_for(steps, step);
    action.row = row->id;
    if (step->step == PD_COROUTINE_RESUME)
        action.layout = fields_function_layout(
            probes, row, (struct instance){steps->image, site->address}, site->frame_offset);
    else if (step->step == PD_COROUTINE_CREATE && row->rule.fields.count)
        row_add_note(
            probes->live_rows, row,
            "its fields are null: its calls begin before their arguments are in their place");
    if (step->step != PD_COROUTINE_DROP)
        action.body = body_get(probes->live_rows, steps->image, steps->coroutine->resume);
    struct uprobe *uprobe =
        uprobe_get(probes->uprobes, steps->image, site->address, false, site->emulated);
    if (row->plan.count < MOST_SHOWN_SITES)
        vec_push(&row->plan, (struct probe_site){site->address, roles[step->step],
                                                 site->instruction, site->reason});
    return uprobe && uprobe_serve(probes->uprobes, uprobe, &action, row,
                                  step->step <= PD_COROUTINE_RESUME ? USE_ENTRY : USE_OWN_EXIT);
}

static void place_steps(struct probes *probes, struct live_row *row, const struct steps *steps)
{
    const struct coroutine *coroutine = steps->coroutine;
    live_rows_add_instance(probes->live_rows, row,
                           (struct instance){steps->image, coroutine->resume});
    row->coroutine = coroutine;
    row->timed = true;
    row->floor_ns = costs_floor_ns(probes->uprobes->costs, true, false);
    vec_each(step, &steps->all)
        if (!place_step(probes, row, steps, step))
            row_add_note(probes->live_rows, row,
                         "some of its calls are not timed or not counted: there was no room for "
                         "more probe sites");
    row->hides_drops |= !steps->sees_drops;
    if (!steps->sees_drops)
        row_add_note(probes->live_rows, row,
                     "it can be dropped unseen: such a call stays in flight until its memory is "
                     "used again, so one that is suspended is never stuck");
    if (!coroutine->frame.is_lazy && !coroutine->frame.is_eager)
        row_add_note(probes->live_rows, row,
                     "its calls are timed from their creation: its debug information does not say "
                     "whether they then wait to be started");
}

bool coroutine_place(struct probes *probes, struct live_row *row, struct instance instance)
{
    struct steps steps = {.image = instance.image,
                          .coroutine = coroutine_at(instance.image, instance.address)};
    if (!steps.coroutine)
        return false;
    steps.planner = uprobes_planner(probes->uprobes, instance.image);
    const char *doubt = find_steps(&steps);
    if (doubt) {
        char *note = xprintf(
            "it counts and times the resumptions of a coroutine, not whole calls: %s", doubt);
        row_add_note(probes->live_rows, row, note);
        free(note);
    } else {
        place_steps(probes, row, &steps);
    }
    vec_finish(&steps.all);
    return !doubt;
}
