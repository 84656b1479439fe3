/*
 * The slow part of reading DWARF: loading it, and searching it. A job runs on the
 * caller's thread, or on one of its own so that the caller can go on.
 */
#pragma once

#include "collectors/symbols/unit_reader.h"
#include "collectors/symbols/unit_search.h"

#include <pthread.h>

enum debug_question {
    QUESTION_NONE, /* only load it */
    QUESTION_NAME,
    QUESTION_FILE,
};

struct debug_job {
    /* For loading, as in debug_data_load. */
    const struct debug_owner *owner;
    int fd;
    uint64_t lowest;
    /* If `data` is NULL, the job makes these three for the caller, unless that fails. */
    struct debug_data *data;
    struct unit_search *search;
    struct unit_reader *reader;

    enum debug_question question;
    char *text; /* the glob or the path */
    struct unit_offsets found;
    struct error error;

    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;
};

void debug_job_run(struct debug_job *job);
/* The job must stay in place, and be left alone until debug_job_wait returns true. */
void debug_job_start(struct debug_job *job);
/* Whether it has ended within this time. INT64_MAX is no limit. */
bool debug_job_wait(struct debug_job *job, int64_t wait_ns);
