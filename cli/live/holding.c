#include "cli/live/state.h"

#include "cli/launch/program.h"
#include "collectors/proc/task.h"

#include <string.h>

static bool has_probes(const struct snapshot *snapshot)
{
    return snapshot &&
           snapshot->functions.count + snapshot->spans.count + snapshot->events.count > 0;
}

static void release(struct live *live, const struct follow_plan *plan)
{
    live->command_has_run |= plan->is_ready;
    if (plan->is_debugger)
        tracer_let_go(&live->launch->tracer);
    else
        tracer_release(&live->launch->tracer, plan->release);
}

/* Wrappers have made way for the real program, and nothing has matched so far. */
static bool check_real_program(struct live *live, pid_t pid)
{
    struct error error = {0};
    const struct settings *settings = live->settings;
    enum program_match match =
        settings->wait ? MATCH_NOW
                       : program_check_probes(pid, &settings->profile.selection, &error);
    if (match == MATCH_LATER)
        attaching_warn_unmatched(live, &error);
    if (match != MATCH_NEVER)
        return true;
    live->command_has_run = false;
    live_fail(live, &error);
    return false;
}

static void go_on(struct live *live, const struct held *held)
{
    if (held->plan.is_ready && !program_is_wrapper(held->pid)) {
        /* The picker stays with the real program while that starts others. */
        bool is_command = held->pid == live->launch->tracer.child;
        if (is_command || !task_live_thread(live->survey_pid) ||
            program_is_wrapper(live->survey_pid))
            live->survey_pid = held->pid;
        if (is_command && !has_probes(live->latest) && !check_real_program(live, held->pid))
            return;
    }
    release(live, &held->plan);
}

void holding_caught_up(struct live *live, int serial)
{
    for (size_t i = 0; i < live->held.count; i++) {
        struct held held = live->held.items[i];
        if (held.plan.release.serial == serial) {
            vec_swap_remove(&live->held, i);
            go_on(live, &held);
            return;
        }
    }
}

void holding_release_first(struct live *live)
{
    if (!live->first_held || live->ending)
        return;
    if (profile_is_empty(&live->settings->profile)) {
        notify(&live->notifier, TUI_INFO, "the command starts once you have added probes");
        return;
    }
    release(live, &live->first_plan);
    live->first_held = 0;
    live->launch->tracer.flags->waits_for_user = false;
}

static void handle_first(struct live *live, const struct held *held, int failure)
{
    const struct settings *settings = live->settings;
    pid_t pid = held->pid;
    if (failure) {
        live->settings->wait = true;
        notify(&live->notifier, TUI_WARNING,
               "the first calls to libraries may be missed: no hardware breakpoint (%s)",
               strerror(failure));
    }
    live->survey_pid = pid;
    bool must_look = settings->auto_count > 0 || profile_is_empty(&settings->profile);
    if (must_look && program_is_wrapper(pid)) {
        release(live, &held->plan);
    } else if (settings->auto_count > 0) {
        release(live, &held->plan); /* it has to run to be sampled */
        attaching_start(live, 0);
    } else {
        live->first_held = pid;
        live->first_plan = held->plan;
        live->launch->tracer.flags->waits_for_user = profile_is_empty(&settings->profile);
        attaching_start(live, pid);
    }
}

static void handle_hold(struct live *live, const struct hold *hold)
{
    struct held held = {hold->pid, follower_plan(&live->launch->follower, hold)};
    if (live->session && held.plan.has_new_code) {
        vec_push(&live->held, held);
        session_catch_up(live->session, hold->pid, hold->serial);
    } else if (held.plan.is_ready && !live->attaching && !live->ending) {
        handle_first(live, &held, hold->breakpoint_failure);
    } else {
        release(live, &held.plan);
    }
}

/* While perfdash was stopped, the command or a part of it went on without its probes. */
static void handle_early_release(struct live *live)
{
    if (live->early_release_noted || live->ending)
        return;
    live->command_has_run = true;
    if (live->session) {
        session_note_missed_calls(live->session);
        live->early_release_noted = true;
    } else if (!live->attaching && !live->launch->tracer.child_ended) {
        live->settings->wait = true;
        live->survey_pid = live->launch->tracer.child;
        attaching_start(live, 0);
    }
}

void holding_tend(struct live *live)
{
    struct tracer *tracer = &live->launch->tracer;
    for (struct hold hold; tracer_next_hold(tracer, &hold);)
        handle_hold(live, &hold);
    tracer_check_child(tracer);
    if (tracer->flags->released_early)
        handle_early_release(live);
    if (!tracer->child_ended || live->session || live->attaching || live->ending)
        return;
    struct error error = {0};
    if (launch_check_started(live->launch, &error))
        error_fail(&error, "%s ended before it could be probed", live->launch->options->argv[0]);
    live_fail(live, &error);
}

int holding_finish(struct live *live)
{
    enum launch_ending ending = LAUNCH_UNWANTED;
    if (!live->command_has_run)
        ending = LAUNCH_ABANDONED;
    else if (live->signalled_by_terminal && live->launch->options->output != OUTPUT_CAPTURED)
        ending = LAUNCH_INTERRUPTED;
    else if (live->target_gone)
        ending = LAUNCH_OVER;
    vec_finish(&live->held);
    return launch_finish(live->launch, ending);
}
