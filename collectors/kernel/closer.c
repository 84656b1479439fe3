/*
 * Closing a link sleeps through RCU grace periods. Closes that overlap share those, so each gets a
 * thread. A process cannot end while one of its threads is in such a close, which is why the work
 * in progress is bounded, and the rest stays in a queue that can be handed to another process.
 */
#include "base/clock.h"
#include "collectors/kernel/helper.h"
#include "collectors/kernel/link_parts.h"
#include "collectors/kernel/links.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 128,
    WORKER_STACK_BYTES = 256 * 1024,
};

#define MAX_WORK_IN_PROGRESS_NS (100 * NS_PER_MS)
/* Perf events close under a global lock that opening one needs too: more than two at a time would
 * gain nothing, and make new probes wait. */
#define PERF_EVENT_WORK_NS (MAX_WORK_IN_PROGRESS_NS / 2)
#define PATIENCE_NS (300 * NS_PER_MS)

struct job {
    struct job *next;
    struct link_closer *closer;
    int fd;
    int64_t work_ns;
    bool ends_link;
};

struct link_closer {
    pthread_mutex_t lock;
    pthread_cond_t worker_ended;
    struct job *first, *last; /* the queue */
    size_t workers;
    int64_t work_in_progress_ns;
    size_t backlog;
};

struct link_closer *link_closer_create(void)
{
    struct link_closer *closer = xcalloc(1, sizeof(*closer));
    pthread_mutex_init(&closer->lock, NULL);
    pthread_cond_init(&closer->worker_ended, NULL);
    return closer;
}

static bool can_begin_job(const struct link_closer *closer)
{
    return closer->first &&
           closer->work_in_progress_ns + closer->first->work_ns <= MAX_WORK_IN_PROGRESS_NS;
}

static struct job *begin_job(struct link_closer *closer)
{
    struct job *job = closer->first;
    closer->first = job->next;
    closer->work_in_progress_ns += job->work_ns;
    return job;
}

static void start_workers(struct link_closer *closer);

static void *work(void *first_job)
{
    struct job *job = first_job;
    struct link_closer *closer = job->closer;
    while (job) {
        close(job->fd);

        pthread_mutex_lock(&closer->lock);
        struct job *done = job;
        closer->work_in_progress_ns -= done->work_ns;
        closer->backlog -= done->ends_link;
        job = can_begin_job(closer) ? begin_job(closer) : NULL;
        if (job) {
            start_workers(closer);
        } else {
            closer->workers--;
            pthread_cond_signal(&closer->worker_ended);
        }
        free(done);
        pthread_mutex_unlock(&closer->lock);
    }
    return NULL;
}

static bool start_thread(struct job *job)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, job) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

/* Call with the lock held. A job that gets no thread stays queued for the next attempt. */
static void start_workers(struct link_closer *closer)
{
    while (closer->workers < MAX_WORKERS && can_begin_job(closer) && start_thread(closer->first)) {
        begin_job(closer);
        closer->workers++;
    }
}

static void enqueue(struct link_closer *closer, const struct link_part *part, bool ends_link)
{
    struct job *job = xcalloc(1, sizeof(*job));
    *job = (struct job){
        .closer = closer,
        .fd = part->fd,
        .work_ns = part->method == LINK_PERF ? PERF_EVENT_WORK_NS
                                             : MIN(part->work_ns, MAX_WORK_IN_PROGRESS_NS),
        .ends_link = ends_link,
    };
    if (closer->first)
        closer->last->next = job;
    else
        closer->first = job;
    closer->last = job;
    closer->backlog += ends_link;
}

void link_close(struct link_closer *closer, struct link *link)
{
    if (!link)
        return;
    pthread_mutex_lock(&closer->lock);
    for (size_t i = 0; i < link->parts.count; i++)
        enqueue(closer, &link->parts.items[i], i + 1 == link->parts.count);
    start_workers(closer);
    pthread_mutex_unlock(&closer->lock);
    vec_finish(&link->parts);
    free(link);
}

size_t link_closer_backlog(struct link_closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    size_t backlog = closer->backlog;
    pthread_mutex_unlock(&closer->lock);
    return backlog;
}

void link_closer_wait(struct link_closer *closer, int64_t most_ns)
{
    int64_t until_ns = clock_monotonic_ns() + most_ns;
    while (link_closer_backlog(closer) && clock_monotonic_ns() < until_ns)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
}

/* Whoever closes the last copy of a descriptor does the waiting, so the helper holds its copies
 * until `go_fd` says that ours are closed. */
static void outlive_parent(int go_fd)
{
    setsid();
    char byte;
    bool ok = chdir("/") == 0;
    ok &= read(go_fd, &byte, 1) == 0;
    helper_exit(!ok);
}

/* Without a helper this still closes everything, only slowly. */
static void hand_over(struct job *jobs)
{
    VEC(int) kept = {0};
    for (const struct job *job = jobs; job; job = job->next)
        vec_push(&kept, job->fd);
    int go[2];
    bool have_pipe = pipe2(go, O_CLOEXEC) == 0;
    if (have_pipe) {
        vec_push(&kept, go[0]);
        if (helper_fork("perfdash-detach", kept.items, kept.count) == 0)
            outlive_parent(go[0]);
    }
    vec_finish(&kept);

    while (jobs) {
        struct job *job = jobs;
        jobs = job->next;
        close(job->fd);
        free(job);
    }
    if (have_pipe) {
        close(go[0]);
        close(go[1]);
    }
}

void link_closer_destroy(struct link_closer *closer)
{
    if (!closer)
        return;
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};

    pthread_mutex_lock(&closer->lock);
    while (closer->workers && pthread_cond_clockwait(&closer->worker_ended, &closer->lock,
                                                     CLOCK_MONOTONIC, &deadline) == 0)
        ;
    struct job *left = closer->first;
    closer->first = NULL;
    while (closer->workers)
        pthread_cond_wait(&closer->worker_ended, &closer->lock);
    pthread_mutex_unlock(&closer->lock);

    if (left)
        hand_over(left);
    pthread_cond_destroy(&closer->worker_ended);
    pthread_mutex_destroy(&closer->lock);
    free(closer);
}
