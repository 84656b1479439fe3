/* The command that `run` starts, from its fork to its exit status. */
#pragma once

#include "cli/launch/capture.h"
#include "cli/launch/follow.h"
#include "cli/launch/tracer.h"

enum launch_output {
    OUTPUT_SHARED,    /* it has our stdin, stdout and stderr */
    OUTPUT_TO_STDERR, /* our stdout carries data, so its stdout is our stderr */
    OUTPUT_CAPTURED,  /* the dashboard has the terminal, and it is kept away from that */
};

struct launch_options {
    const char *const *argv;
    enum launch_output output;
    bool follows_forks;
    bool keep_root;    /* under sudo, do not go back to the calling user */
    bool keep_running; /* do not end it when perfdash ends */
};

struct launch {
    const struct launch_options *options;
    struct tracer tracer; /* .child is the command */
    struct follower follower;
    struct capture capture;
    int failure_fd;
};

/* Starts it under `tracer`. Signals must be blocked, and resource limits still as we got them. The
 * caller finishes `launch`, also after a failure. */
bool launch_init(struct launch *launch, const struct launch_options *options, struct error *error);
/* For a command that has ended: false, with the cause, if it could not even be started. */
bool launch_check_started(const struct launch *launch, struct error *error);

enum launch_ending {
    LAUNCH_OVER,        /* it has exited by itself */
    LAUNCH_ABANDONED,   /* its main has not run, and is not to */
    LAUNCH_INTERRUPTED, /* the terminal has signalled it, along with us */
    LAUNCH_UNWANTED,    /* perfdash is ending first */
};

/* Returns the status for perfdash to exit with. */
int launch_finish(struct launch *launch, enum launch_ending ending);
