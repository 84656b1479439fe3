#include "cli/launch/launch.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/message.h"
#include "cli/common/signals.h"
#include "cli/process/census.h"
#include "cli/process/children.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_NS (3 * NS_PER_S)

enum {
    MOST_GROUPS = 4096,
    SIGNAL_STATUS_BASE = 128,
};

/* All that the child needs is worked out before the fork, since we may have threads. */
struct birth {
    struct arena *arena;
    bool changes_user;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
    char **environment;
    int output_fd;
    int go[2], failure[2];
};

static void prepare_user(struct birth *birth, bool keep_root)
{
    const char *changes[] = {"SUDO_UID",  "SUDO_GID", "SUDO_USER", "SUDO_COMMAND",
                             "SUDO_HOME", "MAIL",     "HOME",      "USER",
                             "LOGNAME",   "SHELL",    NULL};
    const char **identity = &changes[COUNT_OF(changes) - 5];
    birth->changes_user = !keep_root && file_calling_user(&birth->uid, &birth->gid);
    const struct passwd *user = birth->changes_user ? getpwuid(birth->uid) : NULL;
    if (user) {
        identity[0] = arena_printf(birth->arena, "HOME=%s", user->pw_dir);
        identity[1] = arena_printf(birth->arena, "USER=%s", user->pw_name);
        identity[2] = arena_printf(birth->arena, "LOGNAME=%s", user->pw_name);
        identity[3] = arena_printf(birth->arena, "SHELL=%s", user->pw_shell);
        birth->groups = arena_new(birth->arena, gid_t, MOST_GROUPS);
        birth->group_count = MOST_GROUPS;
        if (getgrouplist(user->pw_name, birth->gid, birth->groups, &birth->group_count) < 0)
            birth->group_count = MOST_GROUPS;
    }
    if (!birth->changes_user)
        changes[0] = NULL;
    birth->environment = child_environment(changes);
}

static void redirect(const struct birth *birth, enum launch_output output)
{
    if (output == OUTPUT_TO_STDERR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (output != OUTPUT_CAPTURED)
        return;
    setsid(); /* which takes /dev/tty away too */
    if (isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (isatty(STDERR_FILENO))
        dup2(birth->output_fd, STDERR_FILENO);
    dup2(birth->output_fd, STDOUT_FILENO);
}

static bool change_user(const struct birth *birth)
{
    return !birth->changes_user || (setgroups((size_t)birth->group_count, birth->groups) == 0 &&
                                    setgid(birth->gid) == 0 && setuid(birth->uid) == 0);
}

_Noreturn static void become_command(const struct birth *birth,
                                     const struct launch_options *options)
{
    char go = 0;
    close(birth->go[1]);
    /* Yama lets a sibling trace us only with leave. That covers all of perfdash's descendants. */
    prctl(PR_SET_PTRACER, getppid());
    if (write(birth->go[0], &go, 1) != 1 || read(birth->go[0], &go, 1) != 1)
        _exit(1);
    prctl(PR_SET_PTRACER, 0);
    redirect(birth, options->output);
    if (change_user(birth)) {
        bool under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;
        signals_reset();
        if (under_nohup)
            signal(SIGHUP, SIG_IGN);
        execvpe(options->argv[0], (char *const *)options->argv, birth->environment);
    }
    int code = errno;
    _exit(write(birth->failure[1], &code, sizeof code) < 0 ? 1 : 127);
}

static bool give_birth(struct launch *launch, struct birth *birth, struct error *error)
{
    const struct launch_options *options = launch->options;
    if (options->output == OUTPUT_CAPTURED) {
        birth->output_fd = capture_init(&launch->capture, error);
        if (birth->output_fd < 0)
            return false;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, birth->go) != 0 ||
        pipe2(birth->failure, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system(error, errno, "cannot make a pipe");
    launch->failure_fd = birth->failure[0];
    pid_t child = fork();
    if (child < 0)
        return error_system(error, errno, "cannot start a process");
    if (child == 0)
        become_command(birth, options);
    close(birth->go[0]);
    birth->go[0] = -1;
    char ready = 0;
    if (read(birth->go[1], &ready, 1) != 1)
        return error_fail(error, "the command's process ended before it could start");
    return tracer_init(&launch->tracer, child, options->follows_forks, error) &&
           (write(birth->go[1], "", 1) == 1 || error_system(error, errno, "cannot start it"));
}

bool launch_init(struct launch *launch, const struct launch_options *options, struct error *error)
{
    *launch = (struct launch){.options = options, .failure_fd = -1};
    follower_init(&launch->follower, options->follows_forks);
    struct birth birth = {
        .arena = arena_create(), .output_fd = -1, .go = {-1, -1}, .failure = {-1, -1}};
    prepare_user(&birth, options->keep_root);
    bool ok = give_birth(launch, &birth, error);
    const int spare[] = {birth.output_fd, birth.go[0], birth.go[1], birth.failure[1]};
    for (size_t i = 0; i < COUNT_OF(spare); i++)
        if (spare[i] >= 0)
            close(spare[i]);
    free(birth.environment);
    arena_release(birth.arena);
    return ok;
}

bool launch_check_started(const struct launch *launch, struct error *error)
{
    const char *name = launch->options->argv[0];
    int code = 0;
    if (read(launch->failure_fd, &code, sizeof code) != sizeof code)
        return true;
    if (code == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
        return error_fail(error, "cannot run %s: it is not in PATH; did you mean ./%s?", name,
                          name);
    return error_system(error, code, "cannot run %s", name);
}

static bool has_pid(const struct process_facts *process, const void *pid)
{
    return process->pid == *(const pid_t *)pid;
}

/* Its descendants too, as Ctrl-C would: a shell passes no signal on. */
static void terminate_family(pid_t eldest)
{
    struct census census;
    census_take(&census);
    kill(eldest, SIGTERM);
    vec_each(process, &census.all)
        if (census_find_ancestor(&census, process, has_pid, &eldest))
            kill(process->pid, SIGTERM);
    census_finish(&census);
}

static int end_command(struct launch *launch, enum launch_ending ending)
{
    struct tracer *tracer = &launch->tracer;
    if (ending == LAUNCH_ABANDONED && !tracer->child_ended)
        kill(tracer->child, SIGKILL);
    tracer_let_go(tracer);
    tracer_check_child(tracer);
    bool cut_short =
        ending == LAUNCH_INTERRUPTED || (ending == LAUNCH_UNWANTED && !tracer->child_ended);
    bool left = cut_short && launch->options->keep_running;
    if (ending == LAUNCH_UNWANTED && cut_short && !left)
        terminate_family(tracer->child);
    int64_t give_up_ns = clock_monotonic_ns() + (left ? 0 : GRACE_NS);
    while (!tracer->child_ended && clock_monotonic_ns() < give_up_ns) {
        child_pause();
        tracer_check_child(tracer);
    }
    capture_finish(&launch->capture);

    const char *name = launch->options->argv[0];
    int wait_status = tracer->child_status;
    int status = WIFSIGNALED(wait_status) ? SIGNAL_STATUS_BASE + WTERMSIG(wait_status)
                                          : WEXITSTATUS(wait_status);
    if (!tracer->child_ended)
        message_print("%s is still running, as pid %d", name, tracer->child);
    if (!tracer->child_ended || ending == LAUNCH_ABANDONED ||
        (cut_short && signal_asks_to_end(status - SIGNAL_STATUS_BASE)))
        return 0;
    if (WIFSIGNALED(wait_status))
        message_print("%s %s", name, child_describe_end(wait_status).text);
    return status;
}

int launch_finish(struct launch *launch, enum launch_ending ending)
{
    int status = launch->tracer.child > 0 ? end_command(launch, ending) : 0;
    capture_finish(&launch->capture);
    tracer_finish(&launch->tracer);
    follower_finish(&launch->follower);
    if (launch->failure_fd >= 0)
        close(launch->failure_fd);
    return status;
}
