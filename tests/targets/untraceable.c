/*
 * Programs that would fail if they were traced. By default a child asks to be traced by its parent.
 * With -DWAITS the parent has no signal handler, and so expects no EINTR when its child ends.
 * With -DACCEPTS it blocks every signal, loads a library, and expects SIGCHLD to be the first.
 */
#include "target.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

PROBED void brief(void)
{
    KEEP(0);
}

int main(void)
{
    brief();
    int status = 0;
#ifdef ACCEPTS
    sigset_t all;
    sigfillset(&all);
    MUST(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && dlopen("libm.so.6", RTLD_NOW));
#endif
    pid_t child = fork();
#ifdef WAITS
    if (child == 0)
        _exit(target_sleep(50 * MS) < 0);
    MUST(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 500) == 0);
#elif defined ACCEPTS
    if (child == 0)
        _exit(0);
    int first = 0;
    MUST(sigwait(&all, &first) == 0 && first == SIGCHLD);
#else
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0);
#endif
    MUST(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
