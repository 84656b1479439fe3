/*
 * Noticing debuggers. One that sets a breakpoint on a probed instruction takes the probe's byte for
 * the original, and writes it back when it leaves. If the probe has gone by then, the process dies
 * of SIGTRAP. So probes must be out between a debugger's attach and its first breakpoint.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the thread has a tracer, other than those that are known to set no breakpoints. */
bool debugger_is_attached(pid_t tid);

/* Tells at once when a debugger may have attached to some process. */
struct debugger_watch;

/* NULL if the kernel refuses. The functions below accept that. */
struct debugger_watch *debugger_watch_create(void);
void debugger_watch_destroy(struct debugger_watch *watch);
/* Becomes readable when the watch fires; -1 for NULL. */
int debugger_watch_fd(const struct debugger_watch *watch);
/* Whether it has fired since the last call. */
bool debugger_watch_has_fired(struct debugger_watch *watch);
