#include "cli/live/live.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/stream.h"
#include "cli/common/message.h"
#include "cli/common/signals.h"
#include "cli/live/keyboard.h"
#include "cli/live/progress_feed.h"
#include "cli/live/reports.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define MESSAGE_RETRY_NS (100 * NS_PER_MS)

/* Owns the parts. Each of them gets pointers to those that it needs, and none sees this. */
struct live {
    struct settings *settings;
    struct notifier notifier; /* has the dashboard, once that is open */
    struct jobs *jobs;
    struct progress_feed progress;
    struct watchdog *watchdog;
    struct ending ending;
    struct attachment attachment;
    struct outputs outputs;
    struct attacher attacher;
    struct holding holding; /* its `launch` is NULL unless this is `run` */
    struct pickers pickers;
    struct keyboard keyboard;
    struct reports reports;
};

static bool dashboard_open(struct live *live, struct error *error)
{
    if (live->notifier.tui)
        return true;
    struct tui *tui = tui_create(&live->settings->looks, error);
    if (!tui)
        return false;
    live->notifier.tui = tui;
    tui_set_logging(tui, live->outputs.is_logging);
    if (live->outputs.baseline)
        tui_set_comparison(tui, live->outputs.baseline, live->settings->baseline);
    return true;
}

static void dashboard_close(struct live *live)
{
    if (live->notifier.tui)
        tui_destroy(live->notifier.tui);
    notifier_leave_dashboard(&live->notifier);
}

static void on_attached(void *context)
{
    struct live *live = context;
    const struct settings *settings = live->settings;
    if (settings->duration_ns)
        live->ending.due_ns = clock_monotonic_ns() + MIN(settings->duration_ns, INT64_MAX / 2);
    if (settings->reattach)
        vec_each(pid, &live->attacher.pids)
            successors_watch(&live->reports.successors, *pid);
    struct error error = {0};
    if (settings->display == DISPLAY_DASHBOARD && !live->ending.has_begun &&
        !dashboard_open(live, &error))
        ending_fail(&live->ending, &error);
}

/* The thread that attaches still uses our state, so nothing can be taken down in order. The kernel
 * removes whatever probes there are. */
_Noreturn static void give_up_attaching(struct live *live)
{
    dashboard_close(live);
    if (live->holding.launch)
        holding_finish(&live->holding);
    message_print("interrupted while attaching");
    _exit(ERROR_FAILED);
}

static void handle_signals(struct live *live)
{
    bool from_terminal = false;
    for (int signal; (signal = signals_next(live->ending.signal_fd, &from_terminal));) {
        if (signal == SIGTSTP && live->attachment.session)
            session_prepare_to_suspend(live->attachment.session);
        if (signal_asks_to_end(signal)) {
            if (live->ending.has_begun && live->attacher.is_busy)
                give_up_attaching(live);
            live->ending.has_begun = true;
            progress_interrupt();
            live->ending.signal = signal;
            live->ending.by_terminal = from_terminal && signal != SIGHUP;
        } else if (signal == SIGUSR1 && live->attachment.session) {
            session_request_snapshot(live->attachment.session,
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
    keyboard_handle(&live->keyboard);
    if (live->holding.launch)
        holding_tend(&live->holding);
    bool wants_snapshot = false;
    int64_t next_ns = watchdog_tend(live->watchdog, &wants_snapshot);
    if (wants_snapshot && !live->attachment.has_exited)
        session_request_snapshot(live->attachment.session, FOR_A_LOOK);
    int64_t look_ns = reports_tend_successors(&live->reports);
    next_ns = MIN(MIN(next_ns, look_ns), live->ending.due_ns);

    int64_t now_ns = clock_monotonic_ns();
    if (!messages_flush())
        next_ns = MIN(next_ns, now_ns + MESSAGE_RETRY_NS);
    live->ending.has_begun |= now_ns >= live->ending.due_ns;
    if (live->ending.has_begun && !live->attacher.is_busy)
        return 0;
    if (live->notifier.tui)
        tui_draw(live->notifier.tui);
    if (next_ns == INT64_MAX)
        return -1;
    return (int)MIN(MAX(next_ns - now_ns + NS_PER_MS - 1, 0) / NS_PER_MS, INT32_MAX);
}

static void loop(struct live *live)
{
    while (!live->ending.has_begun || live->attacher.is_busy) {
        int timeout_ms = tend(live);
        struct pollfd inputs[] = {
            {live->notifier.tui ? tui_fd(live->notifier.tui) : -1, POLLIN, 0},
            {live->ending.signal_fd, POLLIN, 0},
            {jobs_fd(live->jobs), POLLIN, 0},
            {live->progress.fds[0], POLLIN, 0},
            {live->attachment.session ? session_fd(live->attachment.session) : -1, POLLIN, 0},
        };
        poll(inputs, COUNT_OF(inputs), timeout_ms);
        handle_signals(live);
        if (terminal_is_gone(inputs[0].revents)) {
            live->ending.has_begun = true;
            dashboard_close(live);
        }
        progress_feed_show(&live->progress, &live->notifier);
        jobs_collect(live->jobs);
        if (live->attachment.session)
            reports_handle(&live->reports);
    }
}

static void check_matched(struct live *live)
{
    const char *unmatched = session_unmatched(live->attachment.session);
    if (unmatched && live->ending.error->kind == ERROR_NONE)
        error_fail(live->ending.error,
                   "nothing ever matched '%s'; 'perfdash list FILE' shows what can be probed",
                   unmatched);
}

/* The session stops first, so that the log has all its rows and the snapshot all its losses. */
static const struct snapshot *stop_session(struct live *live)
{
    const struct snapshot *last = session_stop(live->attachment.session);
    if (!live->outputs.log || !last)
        return last;
    outputs_flush_log(&live->outputs);
    struct snapshot *final = snapshot_copy(last);
    snapshot_release(last);
    final->lost[LOST_LOG_RECORDS] += call_log_take_lost(live->outputs.log);
    return final;
}

/* The terminal comes back first, and the data is safe before anything that could be slow. */
static int conclude(struct live *live)
{
    dashboard_close(live);
    live->ending.is_patient =
        live->attachment.has_exited && live->settings->display != DISPLAY_DASHBOARD;
    const struct snapshot *final = NULL;
    if (live->attachment.session) {
        final = stop_session(live);
        snapshot_release(live->attachment.latest);
        live->attachment.latest = snapshot_retain(final);
        outputs_save_final(&live->outputs, live->attachment.session, final);
        check_matched(live);
        session_destroy(live->attachment.session);
        live->attachment.session = NULL;
    }
    int status = live->holding.launch ? holding_finish(&live->holding) : 0;
    if (final && (!live->holding.launch || live->holding.command_has_run))
        printer_print_final(&live->outputs.printer, final);
    snapshot_release(final);
    while (!messages_flush() && !streams_are_hurried())
        ending_wait(&live->ending, ENDING_STEP_MS);
    return status;
}

static void connect_parts(struct live *live, struct launch *launch)
{
    struct settings *settings = live->settings;
    struct notifier *notifier = &live->notifier;
    struct ending *ending = &live->ending;
    struct attachment *attachment = &live->attachment;
    struct attacher *attacher = &live->attacher;
    *attacher =
        (struct attacher){settings,          notifier, live->jobs,  ending,         attachment,
                          live->outputs.log, launch,   on_attached, .context = live};
    live->holding =
        (struct holding){settings, notifier, ending, attachment, attacher, .launch = launch};
    live->pickers = (struct pickers){notifier, live->jobs, ending, .attachment = attachment};
    live->keyboard = (struct keyboard){settings, notifier,       ending,        attachment,
                                       attacher, &live->outputs, &live->pickers};
    live->reports = (struct reports){settings,
                                     notifier,
                                     ending,
                                     attachment,
                                     &attacher->profile,
                                     &live->outputs,
                                     live->watchdog,
                                     .holding = launch ? &live->holding : NULL};
}

/* `launch` is NULL unless this is `run`. The caller finishes `live`, also after a failure. */
static bool live_init(struct live *live, struct settings *settings, struct launch *launch,
                      struct error *error)
{
    *live = (struct live){.settings = settings, .ending = {.error = error, .due_ns = INT64_MAX}};
    live->watchdog = watchdog_create(&settings->watchdog, &settings->profile, &live->notifier);
    live->ending.signal_fd = progress_feed_init(&live->progress, error) ? signals_open(error) : -1;
    if (live->ending.signal_fd < 0)
        return false;
    messages_stop_waiting();
    live->jobs = live->ending.jobs = jobs_create(error);
    live->outputs =
        (struct outputs){settings, &live->notifier, live->jobs, .ending = &live->ending};
    if (!live->jobs || !tui_check_options(&settings->looks, error) ||
        !outputs_open(&live->outputs, error))
        return false;
    connect_parts(live, launch);
    return true;
}

static void live_finish(struct live *live)
{
    watchdog_destroy(live->watchdog);
    outputs_close(&live->outputs);
    progress_feed_finish(&live->progress);
    jobs_destroy(live->jobs);
    successors_finish(&live->reports.successors);
    snapshot_release(live->attachment.latest);
    attacher_finish(&live->attacher);
    if (live->ending.signal_fd >= 0)
        close(live->ending.signal_fd);
}

int live_attach(struct settings *settings, const struct pids *pids, struct error *error)
{
    struct live live;
    if (live_init(&live, settings, NULL, error) &&
        (pids->count > 0 || dashboard_open(&live, error))) {
        vec_each(pid, pids)
            vec_push(&live.attacher.pids, *pid);
        if (pids->count > 0)
            attacher_start(&live.attacher, 0);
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
    if (live_init(&live, settings, &launch, error)) {
        if (launch_init(&launch, command, error)) {
            vec_push(&live.attacher.pids, launch.tracer.child);
            loop(&live);
        }
        status = conclude(&live);
    }
    live_finish(&live);
    return status;
}
