#include "cli/live/attacher.h"

#include "base/clock.h"
#include "cli/launch/program.h"
#include "cli/live/scope.h"
#include "collectors/proc/task.h"

/* The job's thread has the attacher's profile to itself, and reads nothing else of the attacher. */
struct attempt {
    struct selection *selection;
    struct session_options options;
    size_t auto_count;
    struct scope scope;            /* what --auto samples */
    const struct catalog *catalog; /* what it has seen, or NULL */
    bool found_only_idle;
    pid_t held;
    struct session *session;
    struct error error;     /* why there is no session */
    struct error unmatched; /* why it had to wait for matches, if it does */
};

/* Returns how many it has added. */
static size_t add_seen(struct attempt *attempt, bool idle)
{
    struct selection *selection = attempt->selection;
    size_t added = 0;
    vec_each(entry, &attempt->catalog->entries) {
        if (added == attempt->auto_count || !(entry->total_share > 0 || entry->blocked_threads > 0))
            break;
        if (entry->is_idle != idle)
            continue;
        char *probe = catalog_entry_probe(entry);
        vec_push(
            &selection->probes,
            (struct probe_rule){.probe = arena_strdup(selection->arena, probe), .optional = true});
        free(probe);
        added++;
    }
    return added;
}

static bool add_busiest(struct attempt *attempt)
{
    struct survey_scope scope = scope_for_survey(&attempt->scope);
    attempt->catalog = survey_functions(&scope, NS_PER_S, &attempt->error);
    if (!attempt->catalog)
        return false;
    if (add_seen(attempt, false) == 0)
        attempt->found_only_idle = add_seen(attempt, true) > 0;
    const struct selection *selection = attempt->selection;
    return selection->probes.count > 0 || selection->spans.count > 0 ||
           error_fail(&attempt->error,
                      "a second of sampling saw no named function of process %d at work; give a "
                      "PROBE ('perfdash list %d' shows them)",
                      scope.pids[0], scope.pids[0]);
}

static void attempt_session(void *data)
{
    struct attempt *attempt = data;
    if (attempt->auto_count > 0 && !add_busiest(attempt))
        return;
    attempt->session = session_create(&attempt->options, &attempt->error);
    if (attempt->session || !attempt->held || attempt->options.wait_for_matches ||
        attempt->error.kind != ERROR_FAILED)
        return;
    if (!program_may_get_more_code(attempt->held))
        return;
    struct error cause = {0};
    enum program_match match = program_check_probes(attempt->held, attempt->selection, &cause);
    if (match == MATCH_NEVER) {
        attempt->error = cause;
    } else if (match == MATCH_LATER) {
        /* If the second try works, the first failed only because something did not match. */
        attempt->unmatched = cause;
        attempt->options.wait_for_matches = true;
        attempt->session = session_create(&attempt->options, &attempt->error);
    }
}

void attacher_warn_unmatched(struct attacher *attacher, const struct error *cause)
{
    notify_lasting(attacher->notifier, TUI_WARNING,
                   "%s\nGoing on, since it may come with a library or another program.",
                   cause->message);
}

/* In one message, since the dashboard shows only the last. */
static void tell_of_survey(struct attacher *attacher, const struct attempt *attempt)
{
    if (!attempt->catalog)
        return;
    char *text = xstrdup(attempt->found_only_idle
                             ? "the target was idle, so these are the functions in which it waits "
                               "for work; try again under load, or give a PROBE."
                             : "");
    vec_each(note, &attempt->catalog->blind_spots) {
        char *longer = xprintf("%s%s%s", text, *text ? " " : "", *note);
        free(text);
        text = longer;
    }
    if (*text)
        notify_lasting(attacher->notifier, TUI_WARNING, "%s", text);
    free(text);
}

static void take_session(struct attacher *attacher, const struct attempt *attempt)
{
    const struct settings *settings = attacher->settings;
    attacher->attachment->session = attempt->session;
    attacher->on_attached(attacher->context);
    tell_of_survey(attacher, attempt);
    if (attempt->unmatched.kind != ERROR_NONE)
        attacher_warn_unmatched(attacher, &attempt->unmatched);
    if (settings->tuning.returns == RETURNS_TRAMPOLINE)
        notify(attacher->notifier, TUI_WARNING,
               "--returns trampoline is at your own risk: exceptions, coroutines and stack walks "
               "can crash the target");
}

static void attempt_done(void *data, void *owner)
{
    struct attempt *attempt = data;
    struct attacher *attacher = owner;
    attacher->is_busy = false;
    if (attempt->session) {
        take_session(attacher, attempt);
    } else if (attacher->notifier->tui && !attacher->ending->has_begun) {
        attacher->pids.count = 0;
        tui_open_process_picker(attacher->notifier->tui);
        notify(attacher->notifier, TUI_ERROR, "%s", attempt->error.message);
    } else {
        tell_of_survey(attacher, attempt);
        if (attacher->launch && attempt->auto_count > 0 &&
            !task_live_thread(attacher->launch->tracer.child))
            error_fail(&attempt->error,
                       "%s ended before its functions could be sampled; give a PROBE",
                       attacher->launch->options->argv[0]);
        ending_fail(attacher->ending, &attempt->error);
    }
    if (attempt->catalog)
        arena_release(attempt->catalog->arena);
    scope_finish(&attempt->scope);
    free(attempt);
}

void attacher_start(struct attacher *attacher, pid_t held)
{
    const struct settings *settings = attacher->settings;
    const struct tuning *tuning = &settings->tuning;
    profile_finish(&attacher->profile);
    profile_init(&attacher->profile);
    profile_merge(&attacher->profile, &settings->profile, NULL);
    if (!attacher->launch)
        attacher->attachment->main_pid = attacher->pids.items[0];

    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    attempt->selection = &attacher->profile.selection;
    attempt->auto_count = settings->auto_count;
    attempt->scope.children = settings->children;
    scope_add(&attempt->scope, attacher->attachment->main_pid);
    vec_each(pid, &attacher->pids)
        scope_add(&attempt->scope, *pid);
    attempt->held = held;
    attempt->options = (struct session_options){
        .pids = attacher->pids.items,
        .pid_count = attacher->pids.count,
        .selection = attempt->selection,
        .children = settings->children,
        .is_interactive = settings->display == DISPLAY_DASHBOARD,
        .wait_for_matches = settings->wait || (held && program_is_wrapper(held)),
        .returns = tuning->returns,
        .plain_plans = settings->plain_plans,
        .may_load_agent = settings->allows_agent || attacher->launch,
        .may_ask = settings->display == DISPLAY_DASHBOARD,
        .max_overhead = tuning->max_overhead,
        .interval_ns = tuning->interval_ns,
        .will_hold = attacher->launch ? tracer_will_hold : NULL,
        .hold_context = attacher->launch ? &attacher->launch->tracer : NULL,
        .log = attacher->log ? call_log_add : NULL,
        .log_context = attacher->log,
        .log_above_ns = settings->log_above_ns,
    };
    if (settings->auto_count > 0 && settings->display == DISPLAY_DASHBOARD)
        notify(attacher->notifier, TUI_INFO, "sampling process %d for a second",
               attacher->attachment->main_pid);
    else if (attacher->notifier->tui)
        notify(attacher->notifier, TUI_INFO, "attaching to process %d",
               attacher->attachment->main_pid);
    attacher->is_busy = true;
    jobs_start(attacher->jobs, attempt_session, attempt_done, attempt, attacher);
}

void attacher_finish(struct attacher *attacher)
{
    profile_finish(&attacher->profile);
    vec_finish(&attacher->pids);
}
