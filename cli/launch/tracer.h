/*
 * Holds new programs at their entry point, when the loader has mapped their libraries.
 *
 * Nothing is written to the process. The breakpoint is a perf event of ours, which sends a signal
 * that is ignored by default, and ptrace turns that signal into a stop. If perfdash dies, the
 * kernel removes the event and ends the tracing, and the program goes on as if nothing had
 * happened.
 *
 * All of these belong to one thread.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

struct tracee {
    pid_t pid;
    int breakpoint_fd; /* or -1 */
    bool held;
};

struct tracer {
    VEC(struct tracee) tracees;
    pid_t child;
    bool child_ended;
    int child_status; /* from waitpid */
    bool follows_forks;
    bool letting_go;
    int breakpoint_failure; /* an errno: programs are held before their libraries are mapped */
};

/* `child` has not called exec yet. */
bool tracer_init(struct tracer *tracer, pid_t child, bool follows_forks, struct error *error);
void tracer_finish(struct tracer *tracer);

/* Call it on SIGCHLD until it returns 0. Returns a process that is now being held. */
pid_t tracer_next_held(struct tracer *tracer);
/* With `follow`, the programs that it starts will be held too; otherwise its tracing is over. */
void tracer_release(struct tracer *tracer, pid_t pid, bool follow);
/* Releases all, and holds no more. */
void tracer_let_go(struct tracer *tracer);
