#include "cli/live/state.h"

#include "cli/signals.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/text.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    SIGNALLED_WAIT_MS = 2000
};

/* A reader that has paused must hold up neither the watchdog nor the signals, so a job prints. */
struct print {
    enum display display;
    bool ascii, is_final;
    const struct snapshot *now, *before;
    int failure; /* an errno */
};

static int write_all(const char *text, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDOUT_FILENO, text, size);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return errno;
        if (written < 0) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        } else {
            text += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

static void print_snapshot(void *data)
{
    struct print *print = data;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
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
    fclose(stream);
    print->failure = write_all(text, size);
    free(text);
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
    if (live && print->failure && print->failure != EPIPE && print->failure != EIO) {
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

static bool wait_until_printed(struct live *live)
{
    while (live->printing) {
        struct pollfd inputs[] = {{jobs_fd(live->jobs), POLLIN, 0}, {live->signal_fd, POLLIN, 0}};
        if (poll(inputs, COUNT_OF(inputs), live->ending_signal ? SIGNALLED_WAIT_MS : -1) == 0)
            return false;
        int signal = signals_next(live->signal_fd, NULL);
        if (signal_asks_to_end(signal))
            live->ending_signal = signal;
        jobs_collect(live->jobs, live);
    }
    return true;
}

void printing_final(struct live *live, const struct snapshot *snapshot)
{
    if (wait_until_printed(live)) {
        start_printing(live, snapshot, true);
        wait_until_printed(live);
    }
}
