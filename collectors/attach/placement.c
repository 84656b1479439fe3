#include "collectors/attach/placement.h"
#include "collectors/symbols/ifunc.h"

#include "collectors/attach/coroutines.h"
#include "collectors/attach/fields.h"
#include "collectors/attach/rules.h"
#include "collectors/maps/lookups.h"
#include "collectors/plan/shadow_stack.h"
#include "collectors/rows/bodies.h"
#include "collectors/rows/field_specs.h"

#include <string.h>

_Static_assert((int)MACHINE_ALWAYS == (int)PD_ALWAYS, "conditions pass to the kernel unchanged");

enum {
    MOST_IMPORT_HOPS = 16,
};

/*
 * The planner's proof covers the code that runs inside a call, except for signal handlers: one that
 * unwinds or switches stacks would meet the trampoline. So there must be no way of installing one.
 */
static bool may_handle_signals(const struct space *space)
{
    static const char *const installers[] = {
        "sigaction",  "__sigaction", "signal",         "__sysv_signal", "sysv_signal",
        "bsd_signal", "sigset",      "sigvec",         "ssignal",       "syscall",
        "dlopen",     "dlsym",       "pthread_cancel",
    };
    static const char *const runtime[] = {"libc.so.", "ld-linux", "libstdc++.so.", "libgcc_s.so."};
    if (space->module_count < 2)
        return true; /* A static program shows no imports. */
    for (size_t i = 0; i < space->module_count; i++) {
        struct image *image = space->modules[i].image;
        bool trusted = false;
        for (size_t j = 0; j < COUNT_OF(runtime); j++)
            trusted |= strncmp(image_name(image), runtime[j], strlen(runtime[j])) == 0;
        for (size_t j = 0; !trusted && j < COUNT_OF(installers); j++)
            if (image_imports_name(image, installers[j]))
                return true;
    }
    return false;
}

enum plan_returns placement_returns(struct probes *probes, const struct space *space)
{
    struct shadow_stack_rules shadow = shadow_stack_rules_here();
    probes->uprobes->shadow_stacks |= shadow.avoid_calls;
    enum plan_returns asked = probes->options.returns;
    if (asked == RETURNS_TRAMPOLINE && shadow.avoid_trampoline) {
        journal_note(&probes->target->journal,
                     "the trampoline is not used: programs can have a shadow stack here, and "
                     "before Linux 6.11 it would crash those");
        return RETURNS_SITES;
    }
    if (asked != RETURNS_AUTO)
        return asked;
    bool ruled_out = shadow.avoid_trampoline || !probes->features.trampoline_is_safe ||
                     space->has_managed_runtime || space->has_generated_code ||
                     may_handle_signals(space);
    return ruled_out ? RETURNS_SITES : RETURNS_AUTO;
}

/* Functions that tail jumps join share their exits, and one that comes before the result is known
 * would end the calls of both. */
static bool any_result_is_read(const struct rules *rules)
{
    vec_each(rule, &rules->all)
        if (fields_need_result(&(*rule)->settings))
            return true;
    return rules->result_was_added;
}

struct plan_request placement_request(const struct probes *probes,
                                      const struct placement_context *context,
                                      struct instance instance, const struct probe_rule *rule)
{
    struct plan_request request = {
        .address = instance.address,
        .returns = context->returns,
        .plain = probes->options.plain_plans || fields_need_later_results(rule),
        .argument_count = fields_argument_count(rule),
        .needs_result = fields_need_result(rule) || any_result_is_read(probes->rules),
    };
    /* A library's code also runs in the programs that the target starts, of which nothing is known.
     */
    if (request.returns == RETURNS_AUTO && probes->options.children &&
        instance.image != context->space->modules[0].image)
        request.returns = RETURNS_SITES;
    /* A call that fails a filter keeps no record of the return address that was replaced. */
    if (request.returns == RETURNS_AUTO && rule->where)
        request.returns = RETURNS_SITES;
    return request;
}

void placement_plan(struct probes *probes, const struct placement_context *context,
                    struct instance instance, const struct probe_rule *rule, struct plan *plan)
{
    struct plan_request request = placement_request(probes, context, instance, rule);
    plan_ahead_take(context->ahead, instance.image,
                    uprobes_planner(probes->uprobes, instance.image), &request, plan);
}

/* One function's sites being turned into actions. */
struct placing {
    struct probes *probes;
    const struct placement_context *context;
    struct live_row *row;
    uint32_t body;
    uint64_t reach;
    uint16_t copy; /* as in struct pd_action */
    bool full;
    bool chained; /* it can jump back to itself through an import */
};

static void add_use(struct placing *placing, struct uprobe *uprobe, const struct pd_action *action,
                    enum use_kind kind)
{
    struct pd_action keyed = *action;
    keyed.copy = placing->copy;
    if (placing->copy && action->kind != PD_ACTION_EXIT)
        return;
    /* Nothing else would end the call of an inlined copy. */
    kind = placing->copy ? USE_OWN_EXIT : kind;
    struct pd_action *added =
        uprobe ? uprobe_add_action(placing->probes->uprobes, uprobe, &keyed) : NULL;
    if (added)
        vec_push(&placing->row->uses, (struct use){uprobe, added, kind});
    placing->full |= !added;
}

static void add_reach(struct placing *placing, uint32_t body)
{
    if (body == placing->body)
        return;
    placing->reach |= UINT64_C(1) << body % 64;
    placing->full |= !maps_add_jump(placing->probes->maps, placing->body, body);
}

static void show_site(struct live_row *row, const struct site *site)
{
    if (row->plan.count < MOST_SHOWN_SITES)
        vec_push(&row->plan, (struct probe_site){site->address, site_role_name(site->role),
                                                 site->instruction, site->reason});
}

static struct pd_action action_for(const struct site *site, enum pd_action_kind kind, bool fiber)
{
    return (struct pd_action){
        .frame_offset = site->frame_offset,
        .kind = (uint8_t)kind,
        .condition = site->condition,
        .flags = fiber ? PD_FIBER : 0,
    };
}

/* Other rows may follow a jump that this one does not. So the site counts as a body of its own,
 * which only the rows that end there can reach. */
static uint32_t add_private_body(struct placing *placing, struct image *image,
                                 const struct site *site)
{
    /* No function starts at the complement of an address. */
    uint32_t body = body_get(placing->probes->live_rows, image, ~site->address);
    add_reach(placing, body);
    return body;
}

static void add_exits(struct placing *placing, struct image *image, const struct plan *plan,
                      int hops);

/* Follows a tail jump into another file, by taking the exits of the function there. */
static bool follow_import(struct placing *placing, struct image *from, const struct site *jump,
                          int hops)
{
    struct probes *probes = placing->probes;
    const struct placement_context *context = placing->context;
    struct instance callee = {0};
    if (hops == MOST_IMPORT_HOPS ||
        !import_resolve(context->space, context->pid, from, jump->import_slot, &callee.image,
                        &callee.address))
        return false;
    uint32_t body = body_find(probes->live_rows, callee.image, callee.address);
    if (maps_can_jump(probes->maps, placing->body, body))
        return true; /* Its exits have been taken already. */
    if (body == placing->body) {
        struct pd_action chain = action_for(jump, PD_ACTION_CHAIN, false);
        add_use(placing, uprobe_get(probes->uprobes, from, jump->address, false, jump->emulated),
                &chain, USE_ENTRY);
        placing->chained = true;
        return true;
    }
    struct placement_context by_sites = {context->space, context->pid, .returns = RETURNS_SITES};
    struct plan plan;
    placement_plan(probes, &by_sites, callee, &placing->row->rule, &plan);
    bool followed = plan.kind == PLAN_SITES && !plan.on_fiber;
    if (followed)
        add_exits(placing, callee.image, &plan, hops + 1);
    plan_finish(&plan);
    return followed;
}

static void add_exits(struct placing *placing, struct image *image, const struct plan *plan,
                      int hops)
{
    struct probes *probes = placing->probes;
    row_add_note(probes->live_rows, placing->row, plan->note);
    if (plan->note && !hops)
        placing->row->exits_note = arena_strdup(probes->target->arena, plan->note);
    vec_each(body, &plan->bodies)
        add_reach(placing, body_get(probes->live_rows, image, *body));
    vec_each(site, &plan->sites) {
        if (site->role == SITE_ENTRY || (hops && site->role == SITE_LAP))
            continue;
        if (site->role == SITE_LEAVE && site->import_slot) {
            if (follow_import(placing, image, site, hops))
                continue;
            row_add_note(probes->live_rows, placing->row,
                         "it can end in a jump to another file that could not be followed: the "
                         "time of those calls ends at the jump");
        }
        struct pd_action action = action_for(site, PD_ACTION_EXIT, plan->on_fiber);
        uint32_t body = body_get(probes->live_rows, image, site->body);
        enum use_kind kind = body == placing->body ? USE_OWN_EXIT : USE_FOREIGN_EXIT;
        if (site->role == SITE_LAP || site->role == SITE_CHAIN) {
            action.kind = site->role == SITE_LAP ? PD_ACTION_LAP : PD_ACTION_CHAIN;
            kind = USE_ENTRY;
        } else {
            bool others_may_follow = site->past_limit || site->import_slot;
            action.body = others_may_follow && body != placing->body
                              ? add_private_body(placing, image, site)
                              : body;
            action.flags |= site->role == SITE_LEAVE ? PD_NO_RESULT : 0;
            kind = site->role == SITE_LEAVE ? USE_LEAVE : kind;
        }
        add_use(placing, uprobe_get(probes->uprobes, image, site->address, false, site->emulated),
                &action, kind);
        show_site(placing->row, site);
    }
}

bool placement_follow_tail(struct probes *probes, const struct placement_context *context,
                           struct live_row *row, struct instance target, const struct site *jump,
                           struct pd_action *entry)
{
    struct placing placing = {probes, context, row, entry->body, .copy = entry->copy};
    bool followed = jump->import_slot && follow_import(&placing, target.image, jump, 0);
    if (!jump->import_slot) {
        struct placement_context by_sites = {context->space, context->pid,
                                             .returns = RETURNS_SITES};
        struct plan plan;
        placement_plan(probes, &by_sites, target, &row->rule, &plan);
        followed = plan.kind == PLAN_SITES;
        if (followed)
            add_exits(&placing, target.image, &plan, 1);
        plan_finish(&plan);
    }
    entry->reach |= placing.reach;
    return followed && !placing.full;
}

static void add_trampoline(struct placing *placing, struct image *image, const struct site *entry)
{
    /* The return address has been popped by the time that it fires. */
    struct pd_action action = {
        .body = placing->body,
        .frame_offset = -(int32_t)sizeof(uint64_t),
        .kind = PD_ACTION_EXIT,
        .condition = PD_ALWAYS,
    };
    add_use(placing,
            uprobe_get(placing->probes->uprobes, image, entry->address, true, entry->emulated),
            &action, USE_OWN_EXIT);
    bool forced = placing->context->returns == RETURNS_TRAMPOLINE;
    vec_push(&placing->row->plan,
             (struct probe_site){entry->address, "exit", "trampoline",
                                 forced ? "asked for" : "proven safe, and cheaper"});
}

static void add_entries(struct placing *placing, struct image *image, const struct plan *plan)
{
    struct probes *probes = placing->probes;
    struct live_row *row = placing->row;
    bool timed = plan->kind != PLAN_COUNT_ONLY && !placing->full;
    vec_each(site, &plan->sites) {
        if (site->role != SITE_ENTRY)
            continue;
        struct pd_action action = action_for(site, PD_ACTION_ENTRY, plan->on_fiber);
        action.reach = placing->reach;
        action.row = row->id;
        action.body = placing->body;
        action.layout = fields_function_layout(probes, row, (struct instance){image, site->address},
                                               site->frame_offset);
        action.flags |= (plan->lap_or_chain || placing->chained ? PD_MARKED : 0) |
                        (timed ? 0 : PD_UNTIMED) | (row->trampoline ? PD_TRAMPOLINE : 0);
        add_use(placing, uprobe_get(probes->uprobes, image, site->address, false, site->emulated),
                &action, USE_ENTRY);
        if (timed)
            row->floor_ns = costs_floor_ns(probes->uprobes->costs, site->emulated, row->trampoline);
    }
    row->timed |= timed;
}

static bool finish_placing(const struct placing *placing)
{
    if (placing->full)
        row_add_note(placing->probes->live_rows, placing->row,
                     "some of its calls are not timed or not counted: there was no room for more "
                     "probe sites");
    return !placing->full;
}

bool placement_add_function(struct probes *probes, const struct placement_context *context,
                            struct live_row *row, struct instance instance, const struct plan *plan)
{
    if (coroutine_place(probes, row, instance))
        return true;
    struct placing placing = {
        .probes = probes,
        .context = context,
        .row = row,
        .body = body_get(probes->live_rows, instance.image, instance.address),
    };
    live_rows_add_instance(probes->live_rows, row, instance);
    row->on_fiber = plan->on_fiber;
    row->trampoline = plan->kind == PLAN_TRAMPOLINE;
    row->plan.count = 0;
    vec_each(site, &plan->sites) {
        if (site->role != SITE_ENTRY)
            continue;
        show_site(row, site);
        if (row->trampoline)
            add_trampoline(&placing, instance.image, site);
    }
    add_exits(&placing, instance.image, plan, 0);
    add_entries(&placing, instance.image, plan);
    return finish_placing(&placing);
}

bool placement_add_event(struct probes *probes, struct live_row *row, const struct match *match)
{
    struct placing placing = {.probes = probes, .row = row};
    live_rows_add_instance(probes->live_rows, row,
                           (struct instance){match->image, match->sites[0].address});
    for (const struct usdt_site *site = match->sites; site < match->sites + match->site_count;
         site++) {
        struct pd_action action = {
            .row = row->id,
            .layout = fields_event_layout(probes, row, match->image, site),
            .kind = PD_ACTION_EVENT,
            .condition = PD_ALWAYS,
        };
        struct uprobe *uprobe =
            uprobe_get(probes->uprobes, match->image, site->address, false, true);
        if (uprobe)
            uprobe->semaphore_offset = site->semaphore_offset;
        add_use(&placing, uprobe, &action, USE_ENTRY);
    }
    return finish_placing(&placing);
}

static void stop_timing(struct live_row *row)
{
    row->timed = false;
    vec_each(use, &row->uses)
        if (use->action->kind == PD_ACTION_ENTRY || use->action->kind == PD_ACTION_COROUTINE)
            use->action->flags |= PD_UNTIMED;
}

static bool add_jumps(struct probes *probes, struct live_row *row, struct instance instance)
{
    struct plan_request request = {
        .address = instance.address,
        .returns = RETURNS_SITES,
        .own_exits_only = true,
    };
    struct plan plan;
    plan_function(uprobes_planner(probes->uprobes, instance.image), &request, &plan);
    bool ok = plan.kind == PLAN_SITES;
    vec_each(site, &plan.sites) {
        if (!ok || site->role != SITE_LEAVE)
            continue;
        struct pd_action action = action_for(site, PD_ACTION_EXIT, plan.on_fiber);
        action.row = row->id;
        action.flags |= PD_NO_RESULT;
        struct uprobe *uprobe =
            uprobe_get(probes->uprobes, instance.image, site->address, false, site->emulated);
        ok = uprobe && uprobe_serve(probes->uprobes, uprobe, &action, row, USE_JUMP);
    }
    plan_finish(&plan);
    return ok;
}

void placement_add_jumps(struct probes *probes, struct live_row *row)
{
    vec_each(instance, &row->instances) {
        if (add_jumps(probes, row, *instance))
            continue;
        row_add_note(probes->live_rows, row,
                     "it is no longer timed: it shares its exits with a hot function, and its own "
                     "tail jumps cannot be probed");
        stop_timing(row);
    }
}

void placement_review_refusals(struct probes *probes)
{
    vec_each(each, &probes->live_rows->all) {
        struct live_row *row = *each;
        vec_each(use, &row->uses) {
            if (!use->uprobe->refused || use->kind == USE_CALLER_EXIT)
                continue;
            row_add_note(probes->live_rows, row,
                         use->kind == USE_ENTRY
                             ? "its calls are not counted: the kernel refused a probe at its entry"
                             : "it is not timed: the kernel refused a probe at one of its exits");
            stop_timing(row);
        }
    }
}
