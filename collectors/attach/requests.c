#include "collectors/attach/requests.h"

#include "base/clock.h"
#include "collectors/attach/following.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/overlay.h"
#include "collectors/attach/resolve.h"
#include "collectors/attach/rules.h"
#include "collectors/attach/spans.h"
#include "collectors/proc/task.h"
#include "collectors/runtimes/runtime.h"
#include "collectors/target/processes.h"

#include <string.h>

/* Fails for the first rule from `first` on that has to match and has not. */
static bool check_matches(struct probes *probes, size_t first, const struct space *space, pid_t pid,
                          struct error *error)
{
    if (probes->sharer.match && !probes->sharer.match(probes->sharer.context, error))
        return false;
    const struct rule *in_vain = rules_all_unmatched(probes->rules);
    for (size_t i = first; i < probes->rules->all.count; i++) {
        const struct rule *rule = probes->rules->all.items[i];
        if (rule->matched || (!rule_is_required(rule) && rule != in_vain) ||
            (first == 0 && probes->options.wait_for_matches))
            continue;
        if (!resolve_awaits_module(probes, rule, space, pid) ||
            (probes->sharer.has_module &&
             probes->sharer.has_module(probes->sharer.context, rule))) {
            resolve_explain(probes, rule, space, pid, error);
            if (probes->sharer.explain)
                probes->sharer.explain(probes->sharer.context, rule, error);
            return false;
        }
        journal_tell(&probes->target->journal, REPORT_NOTICE,
                     "%s is not loaded yet: '%s' will be probed when it is%s", rule->probe.module,
                     rule->probe.text,
                     strcmp(rule->probe.module, "counter") == 0
                         ? ". For .NET's counters, write counter:SOURCE:NAME"
                         : "");
    }
    return true;
}

struct probes *probes_create(const struct probes *handles)
{
    struct probes *probes = xcalloc(1, sizeof *probes);
    *probes = *handles;
    probes->rules = rules_create(probes->target->arena);
    probes->liveness = liveness_create();
    probes->lower_files = xcalloc(1, sizeof *probes->lower_files);
    return probes;
}

static void drop_first_findings(struct probes *probes)
{
    if (!probes->first_findings)
        return;
    findings_finish(probes->first_findings);
    space_release((struct space *)probes->first_findings->space);
    free(probes->first_findings);
    probes->first_findings = NULL;
}

void probes_destroy(struct probes *probes)
{
    if (!probes)
        return;
    vec_each(process, &probes->target->processes.all)
        following_detach(probes, *process);
    drop_first_findings(probes);
    liveness_destroy(probes->liveness);
    lower_files_finish(probes->lower_files);
    free(probes->lower_files);
    rules_destroy(probes->rules);
    vec_finish(&probes->compared_strings);
    free(probes);
}

bool requests_match(struct probes *probes, const struct selection *selection, pid_t pid,
                    struct maps_sizes *sizes, struct error *error)
{
    struct space *space = rules_add(probes->rules, selection, error)
                              ? space_read(probes->target->images, pid, error)
                              : NULL;
    if (!space)
        return false;
    struct findings *findings = probes->first_findings = xcalloc(1, sizeof *findings);
    *findings = (struct findings){.space = space, .pid = pid};
    resolve_match(probes, findings);
    sizes->rows = findings->all.count;
    vec_each(rule, &selection->probes)
        sizes->splitting |= rule->by != NULL;
    vec_each(span, &selection->spans)
        sizes->splitting |= span->by != NULL;
    sizes->fibers = runtime_of_image(space->modules[0].image)->fibers != NULL;
    const char *refusal = runtime_of_space(space)->trampoline_refusal;
    return probes->options.returns != RETURNS_TRAMPOLINE || !refusal ||
           error_usage(error, "%s", refusal);
}

bool requests_prepare(struct probes *probes, const pid_t *pids, size_t pid_count,
                      struct error *error)
{
    const struct findings *findings = probes->first_findings;
    bool ok = resolve_make_rows(probes, findings, error);
    for (size_t i = 0; ok && i < pid_count; i++)
        ok = following_add_target(probes, pids[i], error);
    if (ok)
        following_add_descendants(probes);
    ok = ok && check_matches(probes, 0, findings->space, findings->pid, error);
    drop_first_findings(probes);
    return ok;
}

const char *requests_unmatched(const struct probes *probes)
{
    const struct rule *rule = rules_unmatched(probes->rules);
    return rule ? rule->probe.text : NULL;
}

/* One whose address space is known, the user's own if possible. */
static const struct process *pick_process(const struct probes *probes, struct error *error)
{
    const struct process *picked = NULL;
    vec_each(each, &probes->target->processes.all)
        if ((*each)->space && (!picked || (*each)->pid == probes->target->processes.pid))
            picked = *each;
    if (!picked)
        error_fail(error, "the target has exited, so nothing more can be probed");
    return picked;
}

bool request_add(struct probes *probes, const struct selection *selection, struct error *error)
{
    const struct process *process = pick_process(probes, error);
    size_t before = probes->rules->all.count;
    if (!process || !rules_add(probes->rules, selection, error))
        return false;
    bool ok = true;
    vec_each(each, &probes->target->processes.all) {
        struct findings findings = {.space = (*each)->space, .pid = (*each)->pid};
        if (findings.space)
            resolve_match(probes, &findings);
        ok &= resolve_make_rows(probes, &findings, ok ? error : NULL);
        findings_finish(&findings);
    }
    if (ok && !check_matches(probes, before, process->space, process->pid, error)) {
        ok = false;
        /* The user has been told, so a typing mistake is not waited for. */
        for (size_t i = before; i < probes->rules->all.count; i++)
            probes->rules->all.items[i]->settings.optional = true;
    }
    return linking_apply(probes, ok ? error : NULL) && ok;
}

static bool pick_callee(struct findings *findings, const struct chosen_callee *callee)
{
    for (size_t i = 0; findings->space && i < findings->space->module_count; i++) {
        const struct module *module = &findings->space->modules[i];
        if (module->device == callee->device && module->inode == callee->inode &&
            !image_entry_refusal(module->image, callee->address)) {
            resolve_pick(findings, (struct instance){module->image, callee->address},
                         callee->symbol);
            return true;
        }
    }
    return false;
}

bool request_add_callees(struct probes *probes, const struct callee_choice *choice,
                         struct error *error)
{
    bool *is_picked = xcalloc(choice->callees.count, sizeof *is_picked);
    size_t picked_count = 0;
    bool ok = true;
    vec_each(each, &probes->target->processes.all) {
        struct findings findings = {.space = (*each)->space, .pid = (*each)->pid};
        for (size_t i = 0; i < choice->callees.count; i++)
            is_picked[i] = is_picked[i] || pick_callee(&findings, &choice->callees.items[i]);
        picked_count += findings.all.count;
        ok &= resolve_make_rows(probes, &findings, ok ? error : NULL);
        findings_finish(&findings);
    }
    free(is_picked);
    if (picked_count == 0)
        return error_fail(error, "no running process has the files of those callees");
    return linking_apply(probes, ok ? error : NULL) && ok;
}

static void remove_row(struct live_row *row)
{
    row_set_counting(row, false);
    row_set_state(row, ROW_REMOVED);
    row->placed = false;
}

bool request_remove(struct probes *probes, uint32_t row_id, struct error *error)
{
    struct live_row *row = live_rows_get(probes->live_rows, row_id);
    if (!row)
        return error_fail(error, "there is no such probe");
    if (spans_depend_on(probes, row))
        return error_fail(error, "%s is a point of a span: remove the span first", row->name);
    remove_row(row);
    vec_each(point, &row->points)
        if ((*point)->hidden && !spans_depend_on(probes, *point))
            remove_row(*point);
    return linking_apply(probes, error);
}

bool request_adopt(struct probes *probes, pid_t pid, struct error *error)
{
    if (!following_add_target(probes, pid, error))
        return false;
    following_add_descendants(probes);
    libraries_retire_unused(probes);
    processes_note_missed_calls(probes->target);
    journal_mark(&probes->target->journal,
                 (struct mark){
                     .elapsed_ns = clock_monotonic_ns() - probes->target->started_ns,
                     .kind = MARK_REATTACH,
                     .pid = pid,
                     .text = processes_get(probes->target, pid)->name,
                 });
    /* It may be so young that its loader is still at work. */
    processes_get(probes->target, pid)->image_since_ns = clock_monotonic_ns();
    return linking_apply(probes, error);
}
