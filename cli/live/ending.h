/*
 * Why and when a live session ends, and how long its outputs are waited for after that.
 *
 * If the target ended by itself, a slow reader is waited for, as by any program. If perfdash was
 * asked to end, by a signal, a key or --duration, each output gets about a second.
 */
#pragma once

#include "cli/common/jobs.h"

#include <stdint.h>

enum {
    ENDING_STEP_MS = 20
};

struct ending {
    struct error *error; /* the first failure, which decides the exit status */
    struct jobs *jobs;
    int signal_fd;

    int64_t due_ns;   /* when --duration is over, or INT64_MAX */
    bool has_begun;   /* any part may set it, and the event loop then stops */
    int signal;       /* the one that asked for it, or 0 */
    bool by_terminal; /* the signal came from a key, so the command of `run` got it too */
    bool is_patient;  /* slow readers are waited for, until a signal or `due_ns` */
};

/* Ends the run with `cause`, unless it has already failed. */
void ending_fail(struct ending *ending, const struct error *cause);
/* For after the event loop: waits up to `wait_ms` for a job to finish. Meanwhile it heeds signals
 * and the duration, and calls streams_hurry once either asks perfdash to end. */
void ending_wait(struct ending *ending, int wait_ms);
