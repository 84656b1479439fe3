/*
 * Processes and threads that come and go. One process at a time answers the test:
 *
 *   work             calls work() 100 times
 *   fork             a child takes over, until "back" ends it
 *   die              as "back", but the child ends 10 calls deep inside perish()
 *   exec             runs its argument, or itself again; "thread-exec" does so from a second thread
 *   main-exit        a second thread takes over, and the main thread exits
 *   churn N          forks N children, 100 a second, which each work for 20 ms
 */
#include "target.h"

#include <pthread.h>
#include <sys/wait.h>

static char *next_program;

PROBED long work(long number)
{
    KEEP(number);
    return number + 1;
}

PROBED void perish(int depth)
{
    if (depth == 1)
        _exit(0);
    perish(depth - 1);
    KEEP(depth);
}

static void *run_next_program(void *unused)
{
    execl(next_program, next_program, NULL);
    MUST(unused);
    return NULL;
}

static void churn(long children)
{
    for (long i = 0; i < children; i++) {
        pid_t child = fork();
        MUST(child >= 0);
        if (child == 0) {
            for (int call = 0; call < 20; call++)
                work(target_sleep(MS));
            _exit(0);
        }
        target_sleep(10 * MS);
    }
}

static void wait_for_children(void)
{
    for (int status = 0; wait(&status) > 0;)
        MUST(status == 0);
}

static void *serve(void *unused)
{
    pthread_t thread;

    for (const char *line = target_next(); line; line = target_next()) {
        if (target_asks(line, "work")) {
            for (int i = 0; i < 100; i++)
                work(i);
        } else if (target_asks(line, "fork")) {
            MUST(fork() >= 0);
        } else if (target_asks(line, "back")) {
            _exit(0);
        } else if (target_asks(line, "die")) {
            perish(10);
        } else if (target_asks(line, "exec")) {
            run_next_program(NULL);
        } else if (target_asks(line, "thread-exec")) {
            MUST(pthread_create(&thread, NULL, run_next_program, NULL) == 0);
            pthread_join(thread, NULL);
        } else if (target_asks(line, "main-exit")) {
            MUST(pthread_create(&thread, NULL, serve, NULL) == 0);
            pthread_exit(unused);
        } else if (target_asks(line, "churn")) {
            churn(target_number(line));
        }
        wait_for_children();
        target_tell("pid", getpid());
    }
    exit(0);
}

int main(int argc, char **argv)
{
    next_program = argv[argc - 1];
    serve(NULL);
}
