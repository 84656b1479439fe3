#include "collectors/symbols/debug_job.h"

#include "base/clock.h"

#include <sys/resource.h>
#include <time.h>

void debug_job_run(struct debug_job *job)
{
    struct progress progress = {.is_cancelled = &job->is_cancelled};
    if (!job->data) {
        job->data = debug_data_load(job->owner, job->fd, job->lowest, &progress, &job->error);
        if (!job->data)
            return;
        job->search = unit_search_create(job->data);
        job->reader = unit_reader_create(job->data);
    }
    if (job->question == QUESTION_NAME)
        unit_search_name(job->search, job->text, &job->found, &progress, &job->error);
    else if (job->question == QUESTION_FILE)
        unit_search_file(job->search, job->text, &job->found, &progress, &job->error);
    debug_data_trim(job->data);
}

static void *run_apart(void *job)
{
    pthread_setname_np(pthread_self(), "debug-info");
    /* It has the priority of the thread that started it, and must not crowd out the target. */
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
    debug_job_run(job);
    return NULL;
}

void debug_job_start(struct debug_job *job)
{
    job->has_thread = pthread_create(&job->thread, NULL, run_apart, job) == 0;
    if (!job->has_thread)
        debug_job_run(job);
}

bool debug_job_wait(struct debug_job *job, int64_t wait_ns)
{
    if (!job->has_thread)
        return true;
    if (wait_ns == INT64_MAX) {
        job->has_thread = pthread_join(job->thread, NULL) != 0;
    } else {
        int64_t end_ns = clock_monotonic_ns() + wait_ns;
        struct timespec end = {end_ns / NS_PER_S, end_ns % NS_PER_S};
        job->has_thread = pthread_clockjoin_np(job->thread, NULL, CLOCK_MONOTONIC, &end) != 0;
    }
    return !job->has_thread;
}
