/*
 * Under `run`, the command and the programs that it starts are held each time they get new code,
 * so that no call is missed. This part asks the session to probe that code, and lets them go on.
 */
#pragma once

#include "cli/live/attacher.h"

/* A process that waits for its probes. */
struct held {
    pid_t pid;
    struct follow_plan plan;
};

/* Set the members above the gap, and zero the rest. */
struct holding {
    struct settings *settings; /* `wait` is turned on if the command could not be held */
    struct notifier *notifier;
    struct ending *ending;
    struct attachment *attachment;
    struct attacher *attacher;
    struct launch *launch;

    VEC(struct held) held;         /* those that wait for the session to catch up */
    struct follow_plan first_plan; /* how to let the command go, while attachment->is_held */
    bool early_release_noted;
    bool command_has_run;
};

/* Takes in the processes that are newly held, and asks for their probes. Call it before each poll.
 */
void holding_tend(struct holding *holding);
/* Lets a held process go on. `serial` is the number with which its probes were asked for. */
void holding_caught_up(struct holding *holding, int serial);
/* Lets the command go, once it has the probes that it waits for. */
void holding_release_first(struct holding *holding);
/* Returns the command's exit status. */
int holding_finish(struct holding *holding);
