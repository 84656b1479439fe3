/*
 * A live session from start to end, with or without a dashboard: the work of attach, run and demo.
 * live.c has the event loop, and owns the other parts in this folder.
 */
#pragma once

#include "cli/launch/launch.h"
#include "cli/live/settings.h"
#include "cli/process/target.h"

/* Each returns the exit status, unless it fills in `error`. With no pids, the user picks one. */
int live_attach(struct settings *settings, const struct pids *pids, struct error *error);
/* Sets the `output` and `follows_forks` of `command` to suit `settings`. */
int live_run(struct settings *settings, struct launch_options *command, struct error *error);
