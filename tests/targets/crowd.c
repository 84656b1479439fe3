/*
 * Many threads. Each line starts N of them and waits for their end:
 *
 *   race N     each calls work() 1,000 times, all at once
 *   throng N   each calls work() once, and again when all have done so
 *   abandon N  each exits 100 calls deep inside nest()
 *   hold N     each waits 900 calls deep inside nest(), until the next line
 */
#include "target.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 8192
};

static pthread_barrier_t together, all_alive;
static atomic_long calls;

PROBED void work(void)
{
    calls++;
}

PROBED void nest(int depth, void (*at_bottom)(void))
{
    calls++;
    if (depth > 1)
        nest(depth - 1, at_bottom);
    else
        at_bottom();
    KEEP(depth);
}

static void exit_thread(void)
{
    pthread_exit(NULL);
}

static void wait_for_release(void)
{
    pthread_barrier_wait(&together);
    pthread_barrier_wait(&together);
}

static void work_twice(void)
{
    work();
    pthread_barrier_wait(&all_alive);
    work();
}

static void *run_thread(void *line)
{
    pthread_barrier_wait(&together);
    if (target_asks(line, "abandon"))
        nest(100, exit_thread);
    else if (target_asks(line, "hold"))
        nest(900, wait_for_release);
    else if (target_asks(line, "throng"))
        work_twice();
    else
        for (int i = 0; i < 1000; i++)
            work();
    return NULL;
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        pthread_t threads[MOST_THREADS];
        long count = target_number(line);

        MUST(count <= MOST_THREADS);
        pthread_barrier_init(&together, NULL, (unsigned)count + 1);
        pthread_barrier_init(&all_alive, NULL, (unsigned)count);
        for (long i = 0; i < count; i++)
            MUST(pthread_create(&threads[i], NULL, run_thread, (void *)line) == 0);
        pthread_barrier_wait(&together);
        if (target_asks(line, "hold")) {
            pthread_barrier_wait(&together);
            target_tell("calls", calls);
            target_next();
            pthread_barrier_wait(&together);
        }
        for (long i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
        pthread_barrier_destroy(&together);
        pthread_barrier_destroy(&all_alive);
        target_tell("calls", calls);
    }
    return 0;
}
