/* The agent's thread, which serves one perfdash at a time as protocol.h describes. */
#pragma once

#include "agent/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* The runtime's half of an agent. Its functions are called on the agent's thread. */
struct agent_runtime {
    size_t shared_bytes; /* which start with a struct recording */
    void (*begin)(struct agent_greeting *greeting);
    struct agent_reply (*serve)(uint32_t kind, const void *payload, size_t size);
    void (*end)(void); /* takes out all probes */
};

/* Sets `*shared`, which stays mapped for ever and is cleared between sessions, and starts the
 * thread. `runtime` must last. */
bool server_start(const struct agent_runtime *runtime, void **shared);
/* Any thread may call it, between a session's `begin` and its `end`. */
void server_wake_perfdash(void);
