/*
 * A hardware breakpoint in one traced thread. It is a perf event that sends HOLD_SIGNAL, which
 * ptrace turns into a stop. Unlike a debugger's, it changes neither the code nor the registers that
 * ptrace sets, and it goes when its descriptor is closed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a descriptor, or -1 with errno set. */
int breakpoint_open(pid_t tid, uint64_t address);

/* These two are for a thread in a ptrace stop. */
bool breakpoint_signal_is_blocked(pid_t tid);
/* Whether `signal`, which it has stopped for, came from a breakpoint. */
bool breakpoint_sent(pid_t tid, int signal);
