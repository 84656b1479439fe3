#include "cli/live/holding.h"

#include "cli/launch/program.h"
#include "collectors/proc/task.h"

#include <string.h>

static bool has_probes(const struct snapshot *snapshot)
{
    return snapshot &&
           snapshot->functions.count + snapshot->spans.count + snapshot->events.count > 0;
}

static void release(struct holding *holding, const struct follow_plan *plan)
{
    holding->command_has_run |= plan->is_ready;
    if (plan->is_debugger)
        tracer_let_go(&holding->launch->tracer);
    else
        tracer_release(&holding->launch->tracer, plan->release);
}

/* Wrappers have made way for the real program, and nothing has matched so far. */
static bool check_real_program(struct holding *holding, pid_t pid)
{
    struct error error = {0};
    const struct settings *settings = holding->settings;
    enum program_match match =
        settings->wait ? MATCH_NOW
                       : program_check_probes(pid, &settings->profile.selection, &error);
    if (match == MATCH_LATER)
        attacher_warn_unmatched(holding->attacher, &error);
    if (match != MATCH_NEVER)
        return true;
    holding->command_has_run = false;
    ending_fail(holding->ending, &error);
    return false;
}

static void go_on(struct holding *holding, const struct held *held)
{
    if (held->plan.is_ready && !program_is_wrapper(held->pid)) {
        /* The picker stays with the real program while that starts others. */
        bool is_command = held->pid == holding->launch->tracer.child;
        if (is_command || !task_live_thread(holding->attachment->main_pid) ||
            program_is_wrapper(holding->attachment->main_pid))
            holding->attachment->main_pid = held->pid;
        if (is_command && !has_probes(holding->attachment->latest) &&
            !check_real_program(holding, held->pid))
            return;
    }
    release(holding, &held->plan);
}

void holding_caught_up(struct holding *holding, int serial)
{
    for (size_t i = 0; i < holding->held.count; i++) {
        struct held held = holding->held.items[i];
        if (held.plan.release.serial == serial) {
            vec_swap_remove(&holding->held, i);
            go_on(holding, &held);
            return;
        }
    }
}

void holding_release_first(struct holding *holding)
{
    if (!holding->attachment->is_held || holding->ending->has_begun)
        return;
    if (profile_is_empty(&holding->settings->profile)) {
        notify(holding->notifier, TUI_INFO, "the command starts once you have added probes");
        return;
    }
    release(holding, &holding->first_plan);
    holding->attachment->is_held = false;
    holding->launch->tracer.flags->waits_for_user = false;
}

static void handle_first(struct holding *holding, const struct held *held, int failure)
{
    const struct settings *settings = holding->settings;
    pid_t pid = held->pid;
    if (failure) {
        holding->settings->wait = true;
        notify(holding->notifier, TUI_WARNING,
               "the first calls to libraries may be missed: no hardware breakpoint (%s)",
               strerror(failure));
    }
    holding->attachment->main_pid = pid;
    bool must_look = settings->auto_count > 0 || profile_is_empty(&settings->profile);
    if (must_look && program_is_wrapper(pid)) {
        release(holding, &held->plan);
    } else if (settings->auto_count > 0) {
        release(holding, &held->plan); /* it has to run to be sampled */
        attacher_start(holding->attacher, 0);
    } else {
        holding->attachment->is_held = true;
        holding->first_plan = held->plan;
        holding->launch->tracer.flags->waits_for_user = profile_is_empty(&settings->profile);
        attacher_start(holding->attacher, pid);
    }
}

static void handle_hold(struct holding *holding, const struct hold *hold)
{
    struct held held = {hold->pid, follower_plan(&holding->launch->follower, hold)};
    if (holding->attachment->session && held.plan.has_new_code) {
        vec_push(&holding->held, held);
        session_catch_up(holding->attachment->session, hold->pid, hold->serial);
    } else if (held.plan.is_ready && !holding->attacher->is_busy && !holding->ending->has_begun) {
        handle_first(holding, &held, hold->breakpoint_failure);
    } else {
        release(holding, &held.plan);
    }
}

/* While perfdash was stopped, the command or a part of it went on without its probes. */
static void handle_early_release(struct holding *holding)
{
    if (holding->early_release_noted || holding->ending->has_begun)
        return;
    holding->command_has_run = true;
    if (holding->attachment->session) {
        session_note_missed_calls(holding->attachment->session);
        holding->early_release_noted = true;
    } else if (!holding->attacher->is_busy && !holding->launch->tracer.child_ended) {
        holding->settings->wait = true;
        holding->attachment->main_pid = holding->launch->tracer.child;
        attacher_start(holding->attacher, 0);
    }
}

void holding_tend(struct holding *holding)
{
    struct tracer *tracer = &holding->launch->tracer;
    for (struct hold hold; tracer_next_hold(tracer, &hold);)
        handle_hold(holding, &hold);
    tracer_check_child(tracer);
    if (tracer->flags->released_early)
        handle_early_release(holding);
    if (!tracer->child_ended || holding->attachment->session || holding->attacher->is_busy ||
        holding->ending->has_begun)
        return;
    struct error error = {0};
    if (launch_check_started(holding->launch, &error))
        error_fail(&error, "%s ended before it could be probed", holding->launch->options->argv[0]);
    ending_fail(holding->ending, &error);
}

int holding_finish(struct holding *holding)
{
    enum launch_ending ending = LAUNCH_UNWANTED;
    if (!holding->command_has_run)
        ending = LAUNCH_ABANDONED;
    else if (holding->ending->by_terminal && holding->launch->options->output != OUTPUT_CAPTURED)
        ending = LAUNCH_INTERRUPTED;
    else if (holding->attachment->has_exited)
        ending = LAUNCH_OVER;
    vec_finish(&holding->held);
    return launch_finish(holding->launch, ending);
}
