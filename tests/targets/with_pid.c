/* with_pid PID PROGRAM: runs a program under a pid that has just become free. */
#include "target.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    MUST(argc == 3);
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct clone_args how = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &how, sizeof how);
    int status = 0;

    MUST(child >= 0);
    if (child == 0)
        MUST(execv(argv[2], &argv[2]) == 0);
    return wait(&status) < 0 || status != 0;
}
