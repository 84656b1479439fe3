#include "tui/terminal/rescue.h"

#include "base/memory.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not SIGBUS: the ELF reader handles that one, and goes on. */
static const int fatal_signals[] = {SIGSEGV, SIGILL,  SIGFPE,  SIGABRT, SIGTRAP,
                                    SIGSYS,  SIGQUIT, SIGALRM, SIGUSR2, SIGXCPU};

/* A signal handler can reach nothing but a global. */
static struct {
    volatile sig_atomic_t armed;
    bool registered;
    pid_t owner; /* a forked child must leave the terminal alone */
    int fd;
    struct termios modes;
    char bytes[256];
    struct sigaction previous[COUNT_OF(fatal_signals)];
    char stack[64 * 1024]; /* for when the crash is an overflow of the real one */
} rescue;

static void restore_terminal(void)
{
    if (!rescue.armed || getpid() != rescue.owner)
        return;
    rescue_disarm();
    if (write(rescue.fd, rescue.bytes, strlen(rescue.bytes)) >= 0)
        tcsetattr(rescue.fd, TCSANOW, &rescue.modes);
}

static void on_fatal_signal(int number)
{
    restore_terminal();
    rescue_disarm();
    raise(number);
}

void rescue_arm(int fd, const struct termios *modes, const char *bytes)
{
    rescue_disarm();
    rescue.owner = getpid();
    rescue.fd = fd;
    rescue.modes = *modes;
    snprintf(rescue.bytes, sizeof(rescue.bytes), "%s", bytes);

    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = rescue.stack, .ss_size = sizeof(rescue.stack)}, NULL);
    if (!rescue.registered)
        rescue.registered = atexit(restore_terminal) == 0;

    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &rescue.previous[i]);
        if (rescue.previous[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
    }
    rescue.armed = true;
}

void rescue_disarm(void)
{
    if (!rescue.armed)
        return;
    rescue.armed = false;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &rescue.previous[i], NULL);
}
