/*
 * Holds a command's processes whenever they get new code, so that probes can go in before it runs:
 * after a fork, after an exec, and when the dynamic loader has mapped libraries.
 *
 * The tracing is done by a small process of its own (tracer_process.h), which reports each hold
 * and waits for tracer_release. It passes signals on without perfdash's help, holds nothing while
 * perfdash is stopped, and ends when perfdash does. Nothing is ever written to a traced process, so
 * when the tracer ends, however that happens, the process goes on as if it had never been traced.
 *
 * A hold raises SIGIO. All functions but tracer_will_hold belong to one thread.
 */
#pragma once

#include "base/error.h"
#include "cli/launch/hold.h"

struct tracer {
    pid_t child; /* the command */
    bool child_ended;
    int child_status; /* from waitpid */

    pid_t pid;     /* of the tracing process, or 0 */
    int socket_fd; /* to that process, while there is one */
    struct hold_flags *flags;
};

/* `child` has not called exec yet. Finish `tracer` also after a failure. */
bool tracer_init(struct tracer *tracer, pid_t child, bool follows_forks, struct error *error);
void tracer_finish(struct tracer *tracer);

/* False if no more holds are waiting. */
bool tracer_next_hold(struct tracer *tracer, struct hold *hold);
void tracer_release(struct tracer *tracer, struct release release);
/* Ends all tracing, and returns once every process is free. */
void tracer_let_go(struct tracer *tracer);
/* Brings `child_ended` and `child_status` up to date. */
void tracer_check_child(struct tracer *tracer);

/* Whether the new code of `pid` is sure to wait for tracer_release before it runs. Any thread may
 * ask. `tracer` is a struct tracer. */
bool tracer_will_hold(const void *tracer, pid_t pid, bool in_library);
