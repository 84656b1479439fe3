#include "collectors/attach/requests.h"

#include "base/clock.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/resolve.h"
#include "collectors/attach/spans.h"
#include "collectors/collect/snapshot_rows.h"
#include "collectors/overhead/guard.h"
#include "collectors/proc/task.h"
#include "collectors/session/engine.h"
#include "collectors/watcher/watcher.h"

/* Fails for the first rule from `first` on that has to match and has not. */
static bool check_matches(struct engine *engine, size_t first, const struct space *space, pid_t pid,
                          struct error *error)
{
    const struct rule *in_vain = rules_all_unmatched(engine->rules);
    for (size_t i = first; i < engine->rules->all.count; i++) {
        const struct rule *rule = engine->rules->all.items[i];
        if (rule->matched || (!rule_is_required(rule) && rule != in_vain) ||
            (first == 0 && engine->options.wait_for_matches))
            continue;
        if (!resolve_awaits_module(engine, rule, space, pid)) {
            resolve_explain(engine, rule, space, pid, error);
            return false;
        }
        journal_tell(&engine->journal, REPORT_NOTICE,
                     "%s is not loaded yet: '%s' will be probed when it is", rule->probe.module,
                     rule->probe.text);
    }
    return true;
}

static bool has_go(const struct space *space)
{
    for (size_t i = 0; i < space->module_count; i++)
        if (image_is_go(space->modules[i].image))
            return true;
    return false;
}

/* The first process is matched before the program is loaded, to know how large that must be. */
static bool load_for(struct engine *engine, struct findings *findings, struct error *error)
{
    resolve_match(engine, findings);
    struct maps_sizes sizes = {
        .rows = findings->all.count,
        .fibers = findings->space->module_count && image_is_go(findings->space->modules[0].image),
        .logging = engine->options.log != NULL,
        .watching = engine->options.max_overhead >= 0,
    };
    if (engine->options.returns == RETURNS_TRAMPOLINE && findings->space->has_managed_runtime &&
        has_go(findings->space))
        return error_usage(error, "--returns trampoline would crash a Go program, which moves its "
                                  "stacks: leave the option out");
    engine->maps = maps_create(engine->features.method, &sizes, error);
    if (!engine->maps)
        return false;
    engine->liveness = liveness_create();
    struct pd_control *control = engine->maps->control;
    control->follow_children = engine->options.children;
    control->logging = engine->options.log != NULL;
    control->log_above_ns = (uint64_t)engine->options.log_above_ns;
    SHARED_STORE(control->counting, 1);
    return true;
}

/* The first look at a thread loads a BPF program and unwind tables. It is taken before the probes
 * are in place, since from then on the guard and the rings must not be kept waiting. */
static void warm_up(struct engine *engine, const struct space *space, pid_t pid)
{
    struct thread_view view;
    if (engine->live_rows.all.count)
        inspect_thread(engine->inspector, space, pid, task_live_thread(pid), NULL, &view);
    rows_find_sources(engine);
}

bool request_start(struct engine *engine, struct error *error)
{
    const struct session_options *options = &engine->options;
    if (!rules_add(engine->rules, options->selection, error))
        return false;
    struct space *space = space_read(engine->images, options->pids[0], error);
    if (!space)
        return false;
    struct findings findings = {.space = space, .pid = options->pids[0]};
    bool ok = load_for(engine, &findings, error);
    /* It ends only after the target's probes are placed, since old kernels do both in one queue. */
    struct calibrator *calibrator = ok ? costs_measure(engine) : NULL;
    ok = ok && resolve_make_rows(engine, &findings, error);
    findings_finish(&findings);
    for (size_t i = 0; ok && i < options->pid_count; i++)
        ok = processes_add_target(engine, options->pids[i], error);
    if (ok)
        processes_add_descendants(engine);
    ok = ok && check_matches(engine, 0, space, options->pids[0], error);
    if (ok) {
        warm_up(engine, space, options->pids[0]);
        watcher_prepare(engine);
        guard_prepare(engine);
    }
    ok = ok && linking_apply(engine, error);
    if (ok)
        linking_review(engine);
    calibrator_destroy(calibrator);
    space_release(space);
    if (ok && options->returns == RETURNS_TRAMPOLINE)
        journal_note(
            &engine->journal,
            "--returns trampoline is at your own risk: it replaces return addresses, which "
            "can crash a program that throws exceptions, unwinds or switches stacks");
    return ok;
}

/* One whose address space is known, the user's own if possible; and one that has `image`, if given.
 */
static const struct process *pick_process(const struct engine *engine, const struct image *image,
                                          struct error *error)
{
    const struct process *picked = NULL;
    vec_each(each, &engine->processes.all) {
        const struct space *space = (*each)->space;
        for (size_t i = 0; space && i < space->module_count; i++)
            if ((!image || space->modules[i].image == image) &&
                (!picked || (*each)->pid == engine->processes.pid))
                picked = *each;
    }
    if (!picked)
        error_fail(error, image ? "no running process has that function's file"
                                : "the target has exited, so nothing more can be probed");
    return picked;
}

bool request_add(struct engine *engine, const struct selection *selection, struct error *error)
{
    const struct process *process = pick_process(engine, NULL, error);
    size_t before = engine->rules->all.count;
    if (!process || !rules_add(engine->rules, selection, error))
        return false;
    bool ok = true;
    vec_each(each, &engine->processes.all) {
        struct findings findings = {.space = (*each)->space, .pid = (*each)->pid};
        if (findings.space)
            resolve_match(engine, &findings);
        ok &= resolve_make_rows(engine, &findings, ok ? error : NULL);
        findings_finish(&findings);
    }
    if (ok && !check_matches(engine, before, process->space, process->pid, error)) {
        ok = false;
        /* The user has been told, so a typing mistake is not waited for. */
        for (size_t i = before; i < engine->rules->all.count; i++)
            engine->rules->all.items[i]->settings.optional = true;
    }
    return linking_apply(engine, ok ? error : NULL) && ok;
}

static void pick_callees(struct engine *engine, struct findings *findings, struct instance caller,
                         size_t *indirect_count)
{
    struct callees callees = {0};
    *indirect_count =
        plan_callees(uprobes_planner(&engine->uprobes, caller.image), caller.address, &callees);
    vec_each(callee, &callees) {
        struct instance instance = {caller.image, callee->address};
        if (callee->import_slot &&
            !import_resolve(findings->space, findings->pid, caller.image, callee->import_slot,
                            &instance.image, &instance.address))
            continue;
        if (!image_entry_refusal(instance.image, instance.address))
            resolve_pick(findings, instance, image_import_at(caller.image, callee->import_slot));
    }
    vec_finish(&callees);
}

bool request_add_callees(struct engine *engine, uint32_t row_id, struct error *error)
{
    const struct live_row *row = live_rows_get(engine, row_id);
    if (!row || row->kind != ROW_FUNCTION)
        return error_fail(error, "only a function has callees");
    struct instance caller = row->instances.items[row->instances.count - 1];
    const struct process *process = pick_process(engine, caller.image, error);
    if (!process)
        return false;
    struct findings findings = {.space = process->space, .pid = process->pid};
    size_t indirect_count = 0;
    pick_callees(engine, &findings, caller, &indirect_count);
    size_t count = findings.all.count;
    bool ok = resolve_make_rows(engine, &findings, error);
    findings_finish(&findings);
    if (!count)
        return error_fail(error,
                          indirect_count
                              ? "%s calls only through pointers, which cannot be followed"
                              : "%s calls no other function: its time is its own",
                          row->name);
    journal_tell(&engine->journal, REPORT_NOTICE, "probing %zu function%s that %s calls%s", count,
                 count == 1 ? "" : "s", row->name,
                 indirect_count ? "; it also calls through pointers" : "");
    return linking_apply(engine, ok ? error : NULL) && ok;
}

static void remove_row(struct live_row *row)
{
    row_set_counting(row, false);
    row_set_state(row, ROW_REMOVED);
    row->placed = false;
}

bool request_remove(struct engine *engine, uint32_t row_id, struct error *error)
{
    struct live_row *row = live_rows_get(engine, row_id);
    if (!row)
        return error_fail(error, "there is no such probe");
    if (spans_depend_on(engine, row))
        return error_fail(error, "%s is a point of a span: remove the span first", row->name);
    remove_row(row);
    vec_each(point, &row->points)
        if ((*point)->hidden && !spans_depend_on(engine, *point))
            remove_row(*point);
    return linking_apply(engine, error);
}

bool request_adopt(struct engine *engine, pid_t pid, struct error *error)
{
    if (!processes_add_target(engine, pid, error))
        return false;
    processes_add_descendants(engine);
    libraries_retire_unused(engine);
    processes_note_missed_calls(engine);
    journal_mark(&engine->journal, (struct mark){
                                       .elapsed_ns = clock_monotonic_ns() - engine->started_ns,
                                       .kind = MARK_REATTACH,
                                       .pid = pid,
                                       .text = processes_get(engine, pid)->name,
                                   });
    /* It may be so young that its loader is still at work. */
    processes_get(engine, pid)->image_since_ns = clock_monotonic_ns();
    return linking_apply(engine, error);
}
