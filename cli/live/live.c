#include "cli/live/state.h"

#include "base/clock.h"
#include "base/stream.h"
#include "cli/common/message.h"
#include "cli/common/signals.h"
#include "cli/live/ending.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define MESSAGE_RETRY_NS (100 * NS_PER_MS)

void live_fail(struct live *live, const struct error *cause)
{
    if (live->error->kind == ERROR_NONE)
        *live->error = *cause;
    live->ending = true;
}

/* The thread that attaches still uses our state, so nothing can be taken down in order. The kernel
 * removes whatever probes there are. */
_Noreturn static void give_up_attaching(struct live *live)
{
    dashboard_close(live);
    if (live->launch)
        holding_finish(live);
    message_print("interrupted while attaching");
    _exit(ERROR_FAILED);
}

static void handle_signals(struct live *live)
{
    bool from_terminal = false;
    for (int signal; (signal = signals_next(live->signal_fd, &from_terminal));) {
        if (signal == SIGTSTP && live->session)
            session_prepare_to_suspend(live->session);
        if (signal_asks_to_end(signal)) {
            if (live->ending && live->attaching)
                give_up_attaching(live);
            live->ending = true;
            live->ending_signal = signal;
            live->signalled_by_terminal = from_terminal && signal != SIGHUP;
        } else if (signal == SIGUSR1 && live->session) {
            session_request_snapshot(live->session,
                                     live->settings->output ? TO_OUTPUT : TO_NEW_FILE);
        } else if (live->notifier.tui) {
            terminal_handle_signal(live->notifier.tui, signal);
        } else if (signal == SIGTSTP) {
            signals_stop_self();
        }
    }
}

/* Does what is due, and returns the time until more is, for poll. */
static int tend(struct live *live)
{
    dashboard_handle_keys(live);
    if (live->launch)
        holding_tend(live);
    bool wants_snapshot = false;
    int64_t next_ns = watchdog_tend(live->watchdog, &wants_snapshot);
    if (wants_snapshot && !live->target_gone)
        session_request_snapshot(live->session, FOR_A_LOOK);
    int64_t look_ns = reports_tend_successors(live);
    next_ns = MIN(MIN(next_ns, look_ns), live->end_ns);

    int64_t now_ns = clock_monotonic_ns();
    if (!messages_flush())
        next_ns = MIN(next_ns, now_ns + MESSAGE_RETRY_NS);
    live->ending |= now_ns >= live->end_ns;
    if (live->ending && !live->attaching)
        return 0;
    if (live->notifier.tui)
        tui_draw(live->notifier.tui);
    if (next_ns == INT64_MAX)
        return -1;
    return (int)MIN(MAX(next_ns - now_ns + NS_PER_MS - 1, 0) / NS_PER_MS, INT32_MAX);
}

static void loop(struct live *live)
{
    while (!live->ending || live->attaching) {
        int timeout_ms = tend(live);
        struct pollfd inputs[] = {
            {live->notifier.tui ? tui_fd(live->notifier.tui) : -1, POLLIN, 0},
            {live->signal_fd, POLLIN, 0},
            {jobs_fd(live->jobs), POLLIN, 0},
            {live->session ? session_fd(live->session) : -1, POLLIN, 0},
        };
        poll(inputs, COUNT_OF(inputs), timeout_ms);
        handle_signals(live);
        if (terminal_is_gone(inputs[0].revents)) {
            live->ending = true;
            dashboard_close(live);
        }
        jobs_collect(live->jobs, live);
        if (live->session)
            reports_handle(live);
    }
}

static void check_matched(struct live *live)
{
    const char *unmatched = session_unmatched(live->session);
    if (unmatched && live->error->kind == ERROR_NONE)
        error_fail(live->error,
                   "nothing ever matched '%s'; 'perfdash list FILE' shows what can be probed",
                   unmatched);
}

void live_wait_at_end(struct live *live, int wait_ms)
{
    struct pollfd inputs[] = {{jobs_fd(live->jobs), POLLIN, 0}, {live->signal_fd, POLLIN, 0}};
    poll(inputs, COUNT_OF(inputs), wait_ms);
    for (int signal; (signal = signals_next(live->signal_fd, NULL));)
        if (signal_asks_to_end(signal))
            live->ending_signal = signal;
    if (live->ending_signal || clock_monotonic_ns() >= live->end_ns || !live->target_gone ||
        live->settings->display == DISPLAY_DASHBOARD)
        streams_hurry();
    messages_flush();
    jobs_collect(live->jobs, live);
}

/* The session stops first, so that the log has all of its rows and the snapshot all of its losses.
 */
static const struct snapshot *stop_session(struct live *live)
{
    const struct snapshot *last = session_stop(live->session);
    if (!live->log || !last)
        return last;
    outputs_flush_log(live);
    struct snapshot *final = snapshot_copy(last);
    snapshot_release(last);
    final->lost[LOST_LOG_RECORDS] += call_log_take_lost(live->log);
    return final;
}

/* The terminal comes back first, and the data is safe before anything that could be slow. */
static int conclude(struct live *live)
{
    dashboard_close(live);
    const struct snapshot *final = NULL;
    if (live->session) {
        final = stop_session(live);
        snapshot_release(live->latest);
        live->latest = snapshot_retain(final);
        outputs_save_final(live, final);
        check_matched(live);
        session_destroy(live->session);
        live->session = NULL;
    }
    int status = live->launch ? holding_finish(live) : 0;
    if (final && (!live->launch || live->command_has_run))
        printing_final(live, final);
    snapshot_release(final);
    while (!messages_flush() && !streams_are_hurried())
        live_wait_at_end(live, ENDING_STEP_MS);
    return status;
}

static bool live_init(struct live *live, struct settings *settings, struct error *error)
{
    *live = (struct live){.settings = settings, .error = error, .end_ns = INT64_MAX};
    profile_init(&live->attached);
    live->watchdog = watchdog_create(&settings->watchdog, &settings->profile, &live->notifier);
    live->signal_fd = signals_open(error);
    if (live->signal_fd < 0)
        return false;
    messages_stop_waiting();
    live->jobs = jobs_create(error);
    return live->jobs && tui_check_options(&settings->looks, error) && outputs_open(live, error);
}

static void live_finish(struct live *live)
{
    watchdog_destroy(live->watchdog);
    outputs_close(live);
    jobs_destroy(live->jobs);
    successors_finish(&live->successors);
    snapshot_release(live->latest);
    profile_finish(&live->attached);
    vec_finish(&live->pids);
    if (live->signal_fd >= 0)
        close(live->signal_fd);
}

int live_attach(struct settings *settings, const struct pids *pids, struct error *error)
{
    struct live live;
    if (live_init(&live, settings, error) && (pids->count > 0 || dashboard_open(&live, error))) {
        vec_each(pid, pids)
            vec_push(&live.pids, *pid);
        if (pids->count > 0)
            attaching_start(&live, 0);
        else
            tui_open_process_picker(live.notifier.tui);
        loop(&live);
        conclude(&live);
    }
    live_finish(&live);
    return 0;
}

int live_run(struct settings *settings, struct launch_options *command, struct error *error)
{
    command->follows_forks = settings->children;
    if (settings->display == DISPLAY_DASHBOARD)
        command->output = OUTPUT_CAPTURED;
    else
        command->output = settings->stdout_is_data ? OUTPUT_TO_STDERR : OUTPUT_SHARED;
    struct live live;
    struct launch launch;
    int status = 0;
    if (live_init(&live, settings, error)) {
        live.launch = &launch;
        if (launch_init(&launch, command, error)) {
            vec_push(&live.pids, launch.tracer.child);
            loop(&live);
        }
        status = conclude(&live);
    }
    live_finish(&live);
    return status;
}
