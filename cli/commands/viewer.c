#include "cli/commands/viewer.h"

#include "cli/common/signals.h"
#include "cli/common/terminal.h"
#include "cli/output/saver.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static const char *display_name(const struct viewed_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

/* This and the next return false when it is time to end. */
static bool handle_keys(struct tui *tui, struct saver *saver, const struct snapshot *snapshot)
{
    struct tui_command command;
    while (tui_next_command(tui, &command)) {
        if (command.kind == TUI_QUIT)
            return false;
        if (command.kind == TUI_SUSPEND)
            terminal_suspend(tui);
        else if (command.kind == TUI_SAVE)
            saver_add(saver, TO_NEW_FILE, snapshot);
        else
            tui_message(tui, TUI_WARNING, "that needs a running process, and this is a saved file");
    }
    return true;
}

static bool handle_signals(struct tui *tui, int fd)
{
    for (int signal; (signal = signals_next(fd, NULL));) {
        if (signal_asks_to_end(signal))
            return false;
        terminal_handle_signal(tui, signal);
    }
    return true;
}

static bool run_loop(struct tui *tui, int signal_fd, struct saver *saver,
                     const struct snapshot *snapshot, struct error *error)
{
    for (;;) {
        tui_draw(tui);
        struct pollfd fds[] = {
            {tui_fd(tui), POLLIN, 0}, {signal_fd, POLLIN, 0}, {jobs_fd(saver->jobs), POLLIN, 0}};
        if (poll(fds, COUNT_OF(fds), -1) < 0 && errno != EINTR)
            return error_system(error, errno, "cannot wait for input");
        if (terminal_is_gone(fds[0].revents) || !handle_signals(tui, signal_fd) ||
            !handle_keys(tui, saver, snapshot))
            return true;
        jobs_collect(saver->jobs);
    }
}

bool viewer_run(const struct arguments *arguments, const struct viewed_file *file,
                const struct viewed_file *old, struct error *error)
{
    struct tui_options options = terminal_read_options(arguments);
    options.file_name = display_name(file);
    int signal_fd = signals_open(error);
    if (signal_fd < 0)
        return false;
    struct jobs *jobs = jobs_create(error);
    struct tui *tui = jobs ? tui_create(&options, error) : NULL;
    bool ok = tui != NULL;
    if (ok) {
        struct notifier notifier = {.tui = tui};
        struct saver saver = {.jobs = jobs, .notifier = &notifier};
        tui_set_snapshot(tui, file->snapshot, true);
        if (old)
            tui_set_comparison(tui, old->snapshot, display_name(old));
        ok = run_loop(tui, signal_fd, &saver, file->snapshot, error);
        tui_destroy(tui);
        notifier_leave_dashboard(&notifier);
        saver_finish(&saver);
    }
    jobs_destroy(jobs);
    close(signal_fd);
    return ok;
}
