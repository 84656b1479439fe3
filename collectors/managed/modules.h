/* A .NET process's agent, and the modules that it tells of. */
#pragma once

#include "collectors/managed/state.h"

/* Makes the agent that it has a source of `rows`. */
bool modules_connect(struct managed_rows *rows, struct managed_process *process,
                     struct error *error);
/* Keeps its figures. The agent then gives every method its own code back. */
void modules_disconnect(struct managed_rows *rows, struct managed_process *process);

/* Returns whether any are new. */
bool modules_read(struct managed_process *process);
/* Lets the threads that have loaded those go on. */
void modules_release(struct managed_process *process);

extern const struct recorded_runtime dotnet_recorded_runtime;
