/*
 * Starts the session. Placing probes can take seconds, so a job does it, and the event loop goes
 * on drawing and answering signals. A failure ends the run, or leads back to the process picker.
 */
#pragma once

#include "cli/launch/launch.h"
#include "cli/live/attachment.h"
#include "cli/live/ending.h"
#include "cli/live/settings.h"
#include "cli/output/call_log.h"
#include "cli/process/target.h"

struct attacher {
    const struct settings *settings;
    struct notifier *notifier;
    struct jobs *jobs;
    struct ending *ending;
    struct attachment *attachment; /* gets the session */
    struct call_log *log;          /* or NULL */
    struct launch *launch;         /* NULL unless this is `run` */
    void (*on_attached)(void *context);
    void *context;

    struct pids pids;       /* fill it before attacher_start; emptied when the picker reopens */
    struct profile profile; /* the session's own copy, which stays as it was at the start */
    bool is_busy;
};

/* `held` is a program that has not run yet, or 0. */
void attacher_start(struct attacher *attacher, pid_t held);
/* Tells the user that a probe matches nothing so far, and that perfdash goes on. */
void attacher_warn_unmatched(struct attacher *attacher, const struct error *cause);
void attacher_finish(struct attacher *attacher);
