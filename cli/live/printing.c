#include "cli/live/state.h"

#include "base/clock.h"
#include "base/stream.h"
#include "cli/live/ending.h"
#include "cli/output/auto_save.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/text.h"

#include <errno.h>

#define SIGNALLED_WAIT_NS (2 * NS_PER_S)

/* A reader that has paused must hold up neither the watchdog nor the signals, so a job prints. */
struct print {
    enum display display;
    bool ascii, is_final;
    const struct snapshot *now, *before;
    int failure; /* an errno */
};

static void print_snapshot(void *data)
{
    struct print *print = data;
    FILE *stream = stream_open_stdout();
    if (!stream) {
        print->failure = errno;
        return;
    }
    if (print->display == DISPLAY_JSON)
        snapshot_write_json_line(stream, print->now, print->before);
    else if (print->is_final)
        snapshot_write_report(stream, print->now, print->ascii);
    else
        snapshot_write_interval(stream, print->now, print->before, print->ascii);
    if (fflush(stream) != 0 || ferror(stream))
        print->failure = errno;
    fclose(stream);
}

/* The figures are not lost with the output. After a signal, to end is all that was asked. */
static void report_stall(struct live *live)
{
    char *path = live->settings->output ? NULL : auto_save_anywhere(NULL, live->latest);
    struct error error;
    error_fail(&error, "standard output is incomplete: its reader is stopped or too slow%s%s",
               path ? "\nThe snapshot is in " : "", path ? path : "");
    free(path);
    if (live->ending_signal)
        notify(&live->notifier, TUI_WARNING, "%s", error.message);
    else
        live_fail(live, &error);
}

static void print_done(void *data, void *owner)
{
    struct print *print = data;
    struct live *live = owner;
    if (live) {
        live->printing = false;
        live->stdout_closed = print->failure != 0;
        live->ending |= live->stdout_closed;
    }
    /* A reader that has had enough, and a terminal that has hung up, are ordinary ends. */
    if (live && print->failure == STREAM_STALLED) {
        report_stall(live);
    } else if (live && print->failure && print->failure != EPIPE && print->failure != EIO) {
        struct error error;
        error_system(&error, print->failure, "cannot write to standard output");
        live_fail(live, &error);
    }
    snapshot_release(print->now);
    snapshot_release(print->before);
    free(print);
}

/* An interval that finds the last one still being printed becomes part of the next. */
static void start_printing(struct live *live, const struct snapshot *snapshot, bool is_final)
{
    enum display display = live->settings->display;
    if ((display != DISPLAY_TEXT && display != DISPLAY_JSON) || live->printing ||
        live->stdout_closed)
        return;
    struct print *print = xcalloc(1, sizeof *print);
    *print = (struct print){display,       live->settings->looks.ascii,
                            is_final,      snapshot_retain(snapshot),
                            live->printed, 0};
    live->printed = snapshot_retain(snapshot);
    live->printing = true;
    jobs_start(live->jobs, print_snapshot, print_done, print);
}

void printing_interval(struct live *live, const struct snapshot *snapshot)
{
    start_printing(live, snapshot, false);
}

/* After a signal there is a limit even for a write that cannot give up, as to a dead NFS server. */
static bool wait_until_printed(struct live *live)
{
    int64_t due_ns = INT64_MAX;
    while (live->printing && clock_monotonic_ns() < due_ns) {
        live_wait_at_end(live, ENDING_STEP_MS);
        if (live->ending_signal)
            due_ns = MIN(due_ns, clock_monotonic_ns() + SIGNALLED_WAIT_NS);
    }
    return !live->printing;
}

void printing_final(struct live *live, const struct snapshot *snapshot)
{
    if (wait_until_printed(live)) {
        start_printing(live, snapshot, true);
        wait_until_printed(live);
    }
}
