#include "cli/watch/hooks.h"

#include "base/clock.h"
#include "cli/common/signals.h"
#include "cli/output/auto_save.h"
#include "cli/process/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOW_NS (5 * NS_PER_S)
#define LAST_WAIT_NS (300 * NS_PER_MS)

enum {
    SHOWN_OUTPUT_BYTES = 1000
};

struct hook {
    const char *label;
    pid_t pid;
    int64_t started_ns;
    bool called_slow;
    int output_fd;
    char *output_path; /* NULL if its output is thrown away */
};

void hooks_init(struct hooks *hooks, struct notifier *notifier)
{
    *hooks = (struct hooks){.notifier = notifier};
    getrlimit(RLIMIT_NOFILE, &hooks->open_files);
    getrlimit(RLIMIT_MEMLOCK, &hooks->locked_memory);
}

/* After fork in a process with threads: async-signal-safe calls only. */
_Noreturn static void become_hook(const struct hooks *hooks, const char *command, int output_fd,
                                  char *const *environment)
{
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(output_fd >= 0 ? output_fd : nothing, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    setrlimit(RLIMIT_NOFILE, &hooks->open_files);
    setrlimit(RLIMIT_MEMLOCK, &hooks->locked_memory);
    signals_reset();
    execve("/bin/sh", (char *const[]){"sh", "-c", (char *)command, NULL}, environment);
    _exit(127);
}

static void hook_destroy(struct hook *hook)
{
    if (hook->output_fd >= 0)
        close(hook->output_fd);
    free(hook->output_path);
    free(hook);
}

void hooks_start(struct hooks *hooks, const char *label, const char *command,
                 const char *const *variables)
{
    if (hooks->running.count == HOOKS_MAX_RUNNING) {
        notify_lasting(hooks->notifier, TUI_ERROR,
                       "the %s command was not run: %d earlier ones have not ended", label,
                       HOOKS_MAX_RUNNING);
        return;
    }
    struct hook *hook = xcalloc(1, sizeof *hook);
    char *stem = xprintf("%s/perfdash-command", auto_save_temporary_folder());
    hook->output_fd = auto_save_create_output(stem, &hook->output_path, NULL);
    free(stem);
    hook->label = label;
    hook->started_ns = clock_monotonic_ns();

    char **environment = child_environment(variables);
    hook->pid = fork();
    if (hook->pid == 0)
        become_hook(hooks, command, hook->output_fd, environment);
    if (hook->pid < 0) {
        notify_lasting(hooks->notifier, TUI_ERROR, "cannot run the %s command: %s", label,
                       strerror(errno));
        hook_destroy(hook);
    } else {
        notify(hooks->notifier, TUI_WARNING, "running the %s command (pid %d)", label, hook->pid);
        vec_push(&hooks->running, hook);
    }
    free(environment);
}

static void report_end(const struct hooks *hooks, const struct hook *hook, int status)
{
    char output[SHOWN_OUTPUT_BYTES + 1];
    ssize_t got = pread(hook->output_fd, output, SHOWN_OUTPUT_BYTES, 0);
    output[MAX(got, 0)] = '\0';
    /* What it left running in the background may write more. */
    bool keep = hook->output_path && (got == SHOWN_OUTPUT_BYTES || kill(-hook->pid, 0) == 0);
    if (hook->output_path && !keep)
        unlink(hook->output_path);
    notify_lasting(hooks->notifier, status == 0 ? TUI_INFO : TUI_ERROR,
                   "the %s command %s%s%s%s%s%s", hook->label, status == 0 ? "" : "failed: it ",
                   child_describe_end(status).text, keep ? "; its output is in " : "",
                   keep ? hook->output_path : "", *output ? "\n" : "", output);
}

static void report_running(const struct hooks *hooks, const struct hook *hook, const char *when)
{
    notify_lasting(hooks->notifier, TUI_WARNING,
                   "the %s command (pid %d) is still running%s; its output is in %s", hook->label,
                   hook->pid, when, hook->output_path ? hook->output_path : "/dev/null");
}

int64_t hooks_check(struct hooks *hooks)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = hooks->running.count; i-- > 0;) {
        struct hook *hook = hooks->running.items[i];
        int status = 0;
        if (waitpid(hook->pid, &status, WNOHANG) != 0) {
            report_end(hooks, hook, status);
            hook_destroy(hook);
            vec_swap_remove(&hooks->running, i);
        } else if (clock_monotonic_ns() < hook->started_ns + SLOW_NS) {
            next_ns = MIN(next_ns, hook->started_ns + SLOW_NS);
        } else if (!hook->called_slow) {
            hook->called_slow = true;
            report_running(hooks, hook, " after 5s");
        }
    }
    return next_ns;
}

void hooks_finish(struct hooks *hooks)
{
    int64_t give_up_ns = clock_monotonic_ns() + LAST_WAIT_NS;
    while (hooks_check(hooks) != INT64_MAX && clock_monotonic_ns() < give_up_ns)
        child_pause();
    vec_each(hook, &hooks->running) {
        report_running(hooks, *hook, "");
        hook_destroy(*hook);
    }
    vec_finish(&hooks->running);
}
