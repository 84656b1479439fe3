/* Work that can block runs on threads of its own, so that the event loop never waits for it. */
#pragma once

#include "base/error.h"

struct jobs;

/* Runs on the job's thread. */
typedef void job_work(void *data);
/* Takes in the result and frees `data`. `owner` is NULL after jobs_destroy. */
typedef void job_done(void *data, void *owner);

struct jobs *jobs_create(struct error *error);
/* Does not wait: a job that is still at work cleans up after itself. */
void jobs_destroy(struct jobs *jobs);

void jobs_start(struct jobs *jobs, job_work *work, job_done *done, void *data, void *owner);
/* Readable while there are results. */
int jobs_fd(const struct jobs *jobs);
/* Calls `done` for each job that has finished. */
void jobs_collect(struct jobs *jobs);
/* The same, after waiting until one has. */
void jobs_await(struct jobs *jobs);
