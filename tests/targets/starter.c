/*
 * Gets new code in every way that a program can, and runs it at once.
 *
 *     starter WAY [thread] [ARGUMENT]
 *
 * Each way leads to brief(): fork calls it in a child; exec, vfork, spawn and system start
 * ARGUMENT, or this program with the way `leaf`; dlopen loads the library ARGUMENT. With `thread`,
 * a second thread does it. Every start of the program also calls brief() twice before main. `serve`
 * takes one way from each line of its input. With -DLIBRARY this is a library whose constructor
 * calls in_library().
 */
#include "target.h"

#ifdef LIBRARY
PROBED void in_library(void)
{
    KEEP(0);
}

__attribute__((constructor)) static void on_load(void)
{
    in_library();
}
#else
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static char *next_program[3];
static volatile sig_atomic_t signals_seen;

PROBED void brief(void)
{
    KEEP(0);
}

__attribute__((constructor)) static void construct(void)
{
    brief();
}

#ifdef __GLIBC__
__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = construct;
#else
__attribute__((constructor)) static void construct_again(void)
{
    brief();
}
#endif

static void count_signal(int number)
{
    signals_seen += number > 0;
}

static int wait_for(pid_t child, int options)
{
    int status = 0;
    MUST(child > 0 && waitpid(child, &status, options) == child);
    return status;
}

/* Queued signals all arrive, and a parent sees its child stop, go on and end. */
static void check_signals(void)
{
    MUST(signal(SIGRTMIN, count_signal) != SIG_ERR && signal(SIGURG, count_signal) != SIG_ERR);
    signals_seen = 0;
    for (int i = 0; i < 1000; i++)
        MUST(raise(i % 2 ? SIGRTMIN : SIGURG) == 0);
    MUST(signals_seen == 1000);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        for (;;)
            pause();
    }
    int status = wait_for(child, WUNTRACED);
    MUST(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    target_sleep(50 * MS);
    MUST(waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == 0);
    kill(child, SIGCONT);
    MUST(WIFCONTINUED(wait_for(child, WCONTINUED)));
    kill(child, SIGUSR1);
    MUST(WTERMSIG(wait_for(child, 0)) == SIGUSR1);
}

static void *act(void *way)
{
    pid_t child = 0;
    if (target_asks(way, "fork") && (child = fork()) == 0) {
        brief();
        _exit(0);
    }
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
    if (target_asks(way, "exec") || (target_asks(way, "vfork") && (child = vfork()) == 0)) {
        execv(next_program[0], next_program);
        _exit(1);
    }
    if (target_asks(way, "spawn"))
        MUST(posix_spawn(&child, next_program[0], NULL, NULL, next_program, environ) == 0);
    if (target_asks(way, "system")) {
        char line[4096];
        snprintf(line, sizeof line, "'%s' leaf", next_program[0]);
        MUST(system(line) == 0); /* NOLINT(cert-env33-c) */
    }
#ifndef STATIC
    if (target_asks(way, "dlopen"))
        MUST(dlopen(next_program[0], RTLD_NOW));
#endif
    if (target_asks(way, "signals"))
        check_signals();
    if (child)
        MUST(wait_for(child, WUNTRACED) == 0);
    return NULL;
}

/* A thread blocks every signal while it creates another, and perfdash would rightly remark on that.
 */
static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;

static void *act_once_created(void *way)
{
    pthread_mutex_lock(&creating);
    return act(way);
}

int main(int argc, char **argv)
{
    MUST(argc > 1);
    bool in_thread = argc > 2 && strcmp(argv[2], "thread") == 0;
    next_program[0] = argc > 2 + in_thread ? argv[2 + in_thread] : argv[0];
    next_program[1] = strcmp(next_program[0], argv[0]) == 0 ? "leaf" : NULL;
    pthread_t thread;
    if (target_asks(argv[1], "serve")) {
        for (const char *line; (line = target_next()); printf("done %s\n", line))
            act((void *)line);
    } else if (in_thread) {
        pthread_mutex_lock(&creating);
        MUST(pthread_create(&thread, NULL, act_once_created, argv[1]) == 0);
        pthread_mutex_unlock(&creating);
        MUST(pthread_join(thread, NULL) == 0);
    } else {
        act(argv[1]);
    }
    return 0;
}
#endif
