/*
 * Calls that were under way before their functions were probed. They run the old code, so they are
 * known only from the stacks. Those are copied just before the probes go in, and searched a little
 * later, since the names of generated code may take a moment to come.
 */
#pragma once

#include "collectors/calls/stack_checker.h"
#include "collectors/recorded/open_scan.h"

/* A frame that was on a stack then. */
struct stacked_call {
    struct source *source;
    struct agent_row *row; /* NULL until its name is known */
    const struct frame *function;
    pid_t tid;
    uint64_t frame, return_address;
    int64_t found_ns;
    uint64_t id;
    bool stuck;
};

/* Set `sources`, and zero the rest. */
struct stacked_calls {
    struct sources *sources;
    VEC(struct stacked_call) all; /* a thread's are together, the outermost first */
};

void stacked_calls_note(struct stacked_calls *calls, struct source *source);
/* Gives frames their rows, and drops those that have none or have returned. `open` has the calls
 * that the recordings hold. */
void stacked_calls_review(struct stacked_calls *calls, const struct scanned_calls *open);
void stacked_calls_forget(struct stacked_calls *calls, const struct source *source);
