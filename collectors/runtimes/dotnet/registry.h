/*
 * The event providers that a .NET process has. Its socket cannot list them, so they are read from
 * the runtime's own list, in its memory. That takes the permission to debug the process, and is
 * only ever a help: a provider can be enabled by name without it.
 */
#pragma once

#include "base/vec.h"
#include "collectors/runtimes/dotnet/metadata.h"
#include "collectors/symbols/space.h"

struct registered {
    const char *name;
    uint64_t address, events_address;
};

struct registry VEC_OF(struct registered);
struct trace_types VEC_OF(const struct trace_type *);

/* Where the list is in the process; 0 if it cannot be found. This takes some milliseconds. */
uint64_t registry_find(const struct space *space, pid_t pid);
/* Appends the providers. Their names are in `arena`. */
void registry_read(pid_t pid, uint64_t address, struct arena *arena, struct registry *providers);
/* Appends a provider's events. An EventSource has none until it has first been enabled. */
void registry_read_events(pid_t pid, const struct registered *provider, struct arena *arena,
                          struct trace_types *types);
