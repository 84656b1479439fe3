#include "collectors/kernel/features.h"

#include "base/memory.h"
#include "collectors/kernel/helper.h"
#include "collectors/kernel/links.h"
#include "collectors/kernel/privileges.h"
#include "collectors/kernel/trial.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SYSCALL_URETPROBE = 335,
    SYSCALL_REACHED = 1, /* a helper's exit status */
};

bool features_kernel_is_at_least(int major, int minor)
{
    struct utsname system = {0};
    uname(&system);
    char *end = NULL;
    long running_major = strtol(system.release, &end, 10);
    long running_minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return running_major > major || (running_major == major && running_minor >= minor);
}

static void raise_limits(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void exit_as_reached(int signal_number)
{
    (void)signal_number;
    helper_exit(SYSCALL_REACHED);
}

/* Called from anywhere but a trampoline, the system call answers with SIGILL. */
static bool reaches_uretprobe_syscall(bool behind_filter)
{
    pid_t pid = helper_fork("perfdash-trial", NULL, 0);
    if (pid != 0)
        return pid > 0 && helper_wait(pid) == SYSCALL_REACHED;

    sigset_t illegal;
    sigemptyset(&illegal);
    sigaddset(&illegal, SIGILL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = exit_as_reached}, NULL);
    sigprocmask(SIG_UNBLOCK, &illegal, NULL);

    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    if (!behind_filter || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0))
        syscall(SYSCALL_URETPROBE);
    helper_exit(0);
}

/* Since Linux 6.11 the trampoline makes a system call, and at first seccomp filters applied to it.
 */
static bool trampoline_is_safe(void)
{
    if (reaches_uretprobe_syscall(true))
        return true;
    /* A filter on perfdash itself would hide the call, so the version counts too. */
    return !features_kernel_is_at_least(6, 11) && !reaches_uretprobe_syscall(false);
}

bool features_perf_is_forced(void)
{
    const char *forced = getenv("PERFDASH_LINKS");
    return forced && strcmp(forced, "perf") == 0;
}

enum link_method features_link_method(void)
{
    if (features_perf_is_forced())
        return LINK_PERF;
    int program_fd = trial_load_empty_uprobe(LINK_MULTI);
    if (program_fd < 0)
        return features_kernel_is_at_least(6, 10) ? LINK_MULTI : LINK_PERF;
    bool sound = link_multi_is_sound(program_fd);
    close(program_fd);
    return sound ? LINK_MULTI : LINK_PERF;
}

static bool check_loading(enum link_method method, struct error *error)
{
    int program_fd = trial_load_empty_uprobe(method);
    if (program_fd >= 0) {
        close(program_fd);
        return true;
    }
    if (program_fd == -EPERM || program_fd == -EACCES)
        return error_fail(error, "no permission to load BPF programs\n%s",
                          privileges_remedy(method).text);
    return error_fail(error,
                      "this kernel cannot load BPF programs for uprobes: %s\n"
                      "`perfdash doctor` says what is missing.",
                      strerror(-program_fd));
}

bool features_detect(struct features *features, struct error *error)
{
    libbpf_set_print(NULL);
    raise_limits();
    *features = (struct features){.method = features_link_method()};
    if (!check_loading(features->method, error))
        return false;
    if (features->method == LINK_PERF && link_perf_event_type(error) < 0)
        return false;
    features->trampoline_is_safe = trampoline_is_safe();
    return true;
}
