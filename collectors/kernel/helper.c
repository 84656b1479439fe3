#include "collectors/kernel/helper.h"

#include "base/vec.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int compare_fds(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

static void close_between(int first, int last)
{
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0)
        return;
    /* Some containers' seccomp filters are older than close_range. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t fd = (rlim_t)first; fd <= (rlim_t)last && fd < limit.rlim_cur; fd++)
        close((int)fd);
}

pid_t helper_fork(const char *name, int *kept_fds, size_t kept_count)
{
    if (kept_count > 1)
        qsort(kept_fds, kept_count, sizeof(*kept_fds), compare_fds);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (pid != 0) {
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return pid;
    }

    prctl(PR_SET_NAME, name);
    int next = 0;
    for (size_t i = 0; i < kept_count; i++) {
        close_between(next, kept_fds[i] - 1);
        next = kept_fds[i] + 1;
    }
    close_between(next, INT_MAX);
    return 0;
}

void helper_exit(int status)
{
    /* Not _exit, which sanitizers hook. */
    for (;;)
        syscall(SYS_exit_group, status);
}

int helper_wait(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, __WALL) < 0)
        if (errno != EINTR)
            return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
