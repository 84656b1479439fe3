/* Signals as input to an event loop. */
#pragma once

#include "base/error.h"

/*
 * Blocks SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP, SIGCONT, SIGWINCH, SIGCHLD, SIGIO,
 * SIGPIPE and SIGXFSZ, and returns a descriptor that is readable while one is pending, or -1. Call
 * it before any thread starts. A write to a closed pipe or past the size limit then just fails.
 */
int signals_open(struct error *error);
/* The next pending signal, or 0. `from_terminal` may be NULL; it tells whether the whole foreground
 * process group got the signal, as with Ctrl-C. */
int signals_next(int fd, bool *from_terminal);
bool signal_asks_to_end(int signal);
/* Does what SIGTSTP does by default, and returns once the process is continued. */
void signals_stop_self(void);
/* For a new child: every signal unblocked, with its default action. Async-signal-safe. */
void signals_reset(void);
