/* Each step runs 100 threads for as many milliseconds as its line says. One call of handle() in 50
 * waits for 40 ms, and the others take no time. */
#include "target.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 100,
    SLOW_EVERY = 50,
};

static _Atomic int64_t calls, total_ns;
static int64_t end_ns;

PROBED int64_t handle(int64_t wait_ns)
{
    return wait_ns ? target_sleep(wait_ns) : 0;
}

static void *client(void *index)
{
    target_sleep((intptr_t)index * 40 * MS / THREADS);
    while (target_now_ns() < end_ns) {
        for (int i = 1; i < SLOW_EVERY; i++)
            KEEP(handle(0));
        total_ns += handle(40 * MS);
        calls += SLOW_EVERY;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    for (const char *line = target_next(); line; line = target_next()) {
        end_ns = target_now_ns() + strtol(line, NULL, 10) * MS;
        for (intptr_t i = 0; i < THREADS; i++)
            MUST(pthread_create(&threads[i], NULL, client, (void *)i) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        target_tell("calls", calls);
        target_tell("total_ns", total_ns);
    }
    return 0;
}
