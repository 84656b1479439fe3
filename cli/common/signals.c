#include "cli/common/signals.h"

#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_open(struct error *error)
{
    static const int handled[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT, SIGUSR1, SIGTSTP,
                                  SIGCONT, SIGWINCH, SIGCHLD, SIGPIPE, SIGXFSZ, SIGIO};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    /* A blocked signal arrives even when it is ignored, which would defeat nohup. */
    if (is_ignored(SIGHUP))
        sigdelset(&set, SIGHUP);
    /* With SIGCHLD ignored, the exit statuses of our children would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        error_system(error, errno, "cannot watch for signals");
    return fd;
}

int signals_next(int fd, bool *from_terminal)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return 0;
    if (from_terminal)
        *from_terminal = info.ssi_code == SI_KERNEL;
    return (int)info.ssi_signo;
}

bool signal_asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

void signals_stop_self(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    struct sigaction previous;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &previous);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    sigaction(SIGTSTP, &previous, NULL);
}

void signals_reset(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
