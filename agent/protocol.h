/*
 * How perfdash and an agent talk, whatever the runtime.
 *
 * An agent listens on no address. It keeps both ends of a socket pair, the *door*, and names the
 * memory file of its recording "perfdash-agent:VERSION:DESCRIPTOR", after the door's outer end.
 * perfdash finds that name in /proc, and takes both descriptors with pidfd_getfd. So only someone
 * who may ptrace the process can command its agent, and no path or namespace is involved.
 *
 * perfdash knocks by sending two descriptors through the door: a new connection, and an eventfd for
 * the agent to wake it with. The agent greets, and then answers each request with one reply. When
 * the connection closes, for whatever reason, the agent takes out all probes.
 */
#pragma once

#include <stdint.h>

#define AGENT_MEMORY_NAME "perfdash-agent"

enum {
    /* Of everything in this folder that perfdash relies on. An agent outlives the perfdash that
     * brought it, so any change to a shared struct, a request or a stub needs a new one. */
    AGENT_VERSION = 1,
    AGENT_MAX_REQUEST_BYTES = 16 << 20,
    AGENT_MAX_STUBS = 8,
};

struct agent_greeting {
    uint64_t session; /* 0 if it is serving another perfdash */
    uint64_t now_ns;  /* on its monotonic clock, which a time namespace may shift */
    uint64_t stubs[AGENT_MAX_STUBS];
};

enum {
    AGENT_DROP_ROW = 1, /* the payload is its index. Other kinds are the runtime's own */
};

struct agent_request {
    uint32_t kind, payload_bytes;
};

struct agent_reply {
    int32_t status; /* negative for a failure */
    uint32_t value;
};
