/* Getting the agent into a .NET process, as a profiler that its runtime loads. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Returns once the process has the agent, which it may have had before. */
bool agent_load(pid_t pid, struct error *error);

/*
 * The same for a process that is just starting, on a thread of its own: it has to wait for the
 * runtime, and the process cannot load a library while perfdash holds it inside dlopen.
 */
struct agent_loader *agent_loader_start(pid_t pid);
/* Waits for `patience_ns` at most. */
bool agent_loader_is_done(struct agent_loader *loader, int64_t patience_ns);
/* Makes it give up if it is not done. Returns whether the agent is in. */
bool agent_loader_finish(struct agent_loader *loader, struct error *error);
