/*
 * A server in miniature, for the watchdog and for fields and spans.
 *
 *     hang N     N threads go into serve() and stall() and stay there
 *     release    they all return
 *     slow N     N calls of respond() that take 2 ms
 *     store N    N calls of store(), every third of which fails
 *     jobs N     N jobs, begun here and ended on another thread; every fifth fails instead
 *     fork       leaves a child that lives until its input ends
 */
#include "target.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

struct record {
    int64_t padding;
    const char *owner;
    uint32_t size;
};

static sem_t released;

PROBED void stall(void)
{
    while (sem_wait(&released) != 0)
        continue;
}

PROBED void *serve(void *unused)
{
    stall();
    KEEP(0);
    return unused;
}

PROBED void respond(void)
{
    KEEP(target_sleep(2 * MS));
}

PROBED int store(int shelf, const char *data, size_t length, const struct record *record)
{
    KEEP(data[length - 1] + record->size);
    return shelf == 0 ? -1 : 0;
}

PROBED void job_begin(long id)
{
    KEEP(id);
}

PROBED void job_end(long id)
{
    KEEP(id + 1);
}

PROBED void job_fail(long id)
{
    KEEP(id + 2);
}

static void *end_jobs(void *count)
{
    for (long id = 1; id <= *(long *)count; id++)
        (id % 5 == 0 ? job_fail : job_end)(id);
    return NULL;
}

int main(void)
{
    static pthread_t threads[1000];
    long hanging = 0;

    sem_init(&released, 0, 0);
    for (const char *line = target_next(); line; line = target_next()) {
        long count = target_number(line);
        for (long i = 0; i < count; i++) {
            if (target_asks(line, "hang"))
                MUST(pthread_create(&threads[hanging++], NULL, serve, NULL) == 0);
            else if (target_asks(line, "slow"))
                respond();
            else if (target_asks(line, "store"))
                store((int)(i % 3), "payload, and more", 7, &(struct record){0, "ann", 512});
            else if (target_asks(line, "jobs"))
                job_begin(i + 1);
        }
        if (target_asks(line, "jobs")) {
            pthread_t ender;
            MUST(pthread_create(&ender, NULL, end_jobs, &count) == 0);
            pthread_join(ender, NULL);
        } else if (target_asks(line, "release")) {
            for (long i = 0; i < hanging; i++)
                sem_post(&released);
            while (hanging > 0)
                pthread_join(threads[--hanging], NULL);
        } else if (target_asks(line, "fork") && fork() == 0) {
            poll(&(struct pollfd){STDIN_FILENO, 0, 0}, 1, -1);
            _exit(0);
        }
    }
    return 0;
}
