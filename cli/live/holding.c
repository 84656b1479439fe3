#include "cli/live/state.h"

#include "cli/launch/program.h"

#include <string.h>

static bool has_probes(const struct snapshot *snapshot)
{
    return snapshot &&
           snapshot->functions.count + snapshot->spans.count + snapshot->events.count > 0;
}

/* A program that may only be there to start the real one stays traced. */
static bool is_worth_following(const struct live *live, pid_t pid)
{
    if (program_is_wrapper(pid))
        return true;
    if (!live->latest || has_probes(live->latest))
        return false;
    struct program_habits habits = program_habits(pid);
    return habits.starts_programs && !habits.loads_libraries;
}

static void release(struct live *live, pid_t pid)
{
    live->command_has_run = true;
    tracer_release(&live->launch->tracer, pid, is_worth_following(live, pid));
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

void holding_caught_up(struct live *live, pid_t pid)
{
    if (!program_is_wrapper(pid)) {
        live->survey_pid = pid;
        if (pid == live->launch->tracer.child && !has_probes(live->latest) &&
            !check_real_program(live, pid))
            return;
    }
    release(live, pid);
}

void holding_release_first(struct live *live)
{
    if (!live->first_held || live->ending)
        return;
    if (profile_is_empty(&live->settings->profile)) {
        notify(&live->notifier, TUI_INFO, "the command starts once you have added probes");
        return;
    }
    release(live, live->first_held);
    live->first_held = 0;
}

static void handle_first(struct live *live, pid_t pid)
{
    const struct settings *settings = live->settings;
    int failure = live->launch->tracer.breakpoint_failure;
    if (failure) {
        live->settings->wait = true;
        notify(&live->notifier, TUI_WARNING,
               "the first calls to libraries may be missed: no hardware breakpoint (%s)",
               strerror(failure));
    }
    live->survey_pid = pid;
    bool must_look = settings->auto_count > 0 || profile_is_empty(&settings->profile);
    if (must_look && program_is_wrapper(pid)) {
        release(live, pid);
    } else if (settings->auto_count > 0) {
        release(live, pid); /* it has to run to be sampled */
        attaching_start(live, 0);
    } else {
        live->first_held = pid;
        attaching_start(live, pid);
    }
}

void holding_tend(struct live *live)
{
    struct tracer *tracer = &live->launch->tracer;
    for (pid_t pid; (pid = tracer_next_held(tracer));) {
        if (live->session)
            session_catch_up(live->session, pid);
        else if (!live->attaching && !live->ending)
            handle_first(live, pid);
        else
            release(live, pid);
    }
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
    return launch_finish(live->launch, ending);
}
