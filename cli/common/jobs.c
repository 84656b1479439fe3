#include "cli/common/jobs.h"

#include "base/vec.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct job {
    struct jobs *jobs;
    job_work *work;
    job_done *done;
    void *data, *owner;
    bool has_thread;
    pthread_t thread;
};

struct job_list VEC_OF(struct job);

struct jobs {
    int wake_fd;
    pthread_mutex_t lock; /* for the rest */
    struct job_list finished;
    size_t users; /* the owner, and each job at work */
};

struct jobs *jobs_create(struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        error_system(error, errno, "cannot make an event descriptor");
        return NULL;
    }
    struct jobs *jobs = xcalloc(1, sizeof *jobs);
    *jobs = (struct jobs){.wake_fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER, .users = 1};
    return jobs;
}

/* A thread that is still ending as the process exits races with the libraries' own clean-up. */
static void reap(const struct job *job)
{
    if (job->has_thread && pthread_equal(job->thread, pthread_self()))
        pthread_detach(job->thread);
    else if (job->has_thread)
        pthread_join(job->thread, NULL);
}

static void collect(struct jobs *jobs, bool owners_wait)
{
    eventfd_t count = 0;
    pthread_mutex_lock(&jobs->lock);
    eventfd_read(jobs->wake_fd, &count);
    struct job_list finished = jobs->finished;
    jobs->finished = (struct job_list){0};
    pthread_mutex_unlock(&jobs->lock);
    vec_each(job, &finished) {
        reap(job);
        job->done(job->data, owners_wait ? job->owner : NULL);
    }
    vec_finish(&finished);
}

static void leave(struct jobs *jobs, const struct job *finished)
{
    pthread_mutex_lock(&jobs->lock);
    if (finished) {
        vec_push(&jobs->finished, *finished);
        eventfd_write(jobs->wake_fd, 1);
    }
    bool was_last = --jobs->users == 0;
    pthread_mutex_unlock(&jobs->lock);
    if (was_last) {
        collect(jobs, false);
        close(jobs->wake_fd);
        pthread_mutex_destroy(&jobs->lock);
        free(jobs);
    }
}

void jobs_destroy(struct jobs *jobs)
{
    if (jobs)
        leave(jobs, NULL);
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->thread = pthread_self();
    job->work(job->data);
    leave(job->jobs, job);
    free(job);
    return NULL;
}

void jobs_start(struct jobs *jobs, job_work *work, job_done *done, void *data, void *owner)
{
    struct job *job = xcalloc(1, sizeof *job);
    *job = (struct job){jobs, work, done, data, owner, .has_thread = true};
    pthread_mutex_lock(&jobs->lock);
    jobs->users++;
    pthread_mutex_unlock(&jobs->lock);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job, job) != 0) {
        job->has_thread = false;
        run_job(job); /* out of threads: better late than never */
    }
}

int jobs_fd(const struct jobs *jobs)
{
    return jobs->wake_fd;
}

void jobs_collect(struct jobs *jobs)
{
    collect(jobs, true);
}

void jobs_await(struct jobs *jobs)
{
    poll(&(struct pollfd){jobs->wake_fd, POLLIN, 0}, 1, -1);
    jobs_collect(jobs);
}
