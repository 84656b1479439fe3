#include "cli/live/printer.h"

#include "base/clock.h"
#include "base/stream.h"
#include "cli/output/auto_save.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/text.h"

#include <errno.h>

#define SIGNALLED_WAIT_NS (2 * NS_PER_S)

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
static void report_stall(struct printer *printer)
{
    char *path = printer->settings->output ? NULL : auto_save_anywhere(NULL, printer->newest);
    struct error error;
    error_fail(&error, "standard output is incomplete: its reader is stopped or too slow%s%s",
               path ? "\nThe snapshot is in " : "", path ? path : "");
    free(path);
    if (printer->ending->signal)
        notify(printer->notifier, TUI_WARNING, "%s", error.message);
    else
        ending_fail(printer->ending, &error);
}

static void print_done(void *data, void *owner)
{
    struct print *print = data;
    struct printer *printer = owner;
    if (printer) {
        printer->is_busy = false;
        printer->is_closed = print->failure != 0;
        printer->ending->has_begun |= printer->is_closed;
    }
    /* A reader that has had enough, and a terminal that has hung up, are ordinary ends. */
    if (printer && print->failure == STREAM_STALLED) {
        report_stall(printer);
    } else if (printer && print->failure && print->failure != EPIPE && print->failure != EIO) {
        struct error error;
        error_system(&error, print->failure, "cannot write to standard output");
        ending_fail(printer->ending, &error);
    }
    snapshot_release(print->now);
    snapshot_release(print->before);
    free(print);
}

/* An interval that finds the last one still being printed becomes part of the next. */
static void start_printing(struct printer *printer, const struct snapshot *snapshot, bool is_final)
{
    enum display display = printer->settings->display;
    if ((display != DISPLAY_TEXT && display != DISPLAY_JSON) || printer->is_busy ||
        printer->is_closed)
        return;
    struct print *print = xcalloc(1, sizeof *print);
    *print = (struct print){display,          printer->settings->looks.ascii,
                            is_final,         snapshot_retain(snapshot),
                            printer->printed, 0};
    printer->printed = snapshot_retain(snapshot);
    printer->is_busy = true;
    jobs_start(printer->jobs, print_snapshot, print_done, print, printer);
}

static void keep_newest(struct printer *printer, const struct snapshot *snapshot)
{
    snapshot_release(printer->newest);
    printer->newest = snapshot_retain(snapshot);
}

void printer_print_interval(struct printer *printer, const struct snapshot *snapshot)
{
    keep_newest(printer, snapshot);
    start_printing(printer, snapshot, false);
}

/* After a signal there is a limit even for a write that cannot give up, as to a dead NFS server. */
static bool wait_until_printed(struct printer *printer)
{
    int64_t due_ns = INT64_MAX;
    while (printer->is_busy && clock_monotonic_ns() < due_ns) {
        ending_wait(printer->ending, ENDING_STEP_MS);
        if (printer->ending->signal)
            due_ns = MIN(due_ns, clock_monotonic_ns() + SIGNALLED_WAIT_NS);
    }
    return !printer->is_busy;
}

void printer_print_final(struct printer *printer, const struct snapshot *snapshot)
{
    keep_newest(printer, snapshot);
    if (wait_until_printed(printer)) {
        start_printing(printer, snapshot, true);
        wait_until_printed(printer);
    }
}

void printer_finish(struct printer *printer)
{
    snapshot_release(printer->printed);
    snapshot_release(printer->newest);
}
