/* The connection to an agent, and its shared memory: see agent/protocol.h. The other end belongs to
 * the target, so nothing that comes from it is trusted, and no wait for it is endless. */
#pragma once

#include "agent/protocol.h"
#include "base/bytes.h"
#include "base/error.h"

#include <sys/types.h>

struct agent_link {
    pid_t pid;
    int fd;      /* -1 once it has broken, after which the agent takes out its probes */
    int wake_fd; /* an eventfd that the agent writes to; it is never read */
    struct agent_greeting greeting;
    int64_t clock_offset_ns; /* our monotonic clock less the target's */
    void *shared;            /* it stays readable after the process has ended */
    size_t shared_bytes;
};

bool agent_is_in(pid_t pid);
struct agent_link *agent_link_open(pid_t pid, size_t shared_bytes, struct error *error);
/* The agent then takes out its probes, and clears its memory. */
void agent_link_close(struct agent_link *link);
/* After a failure the link is broken. */
bool agent_link_request(struct agent_link *link, uint32_t kind, struct bytes payload,
                        struct agent_reply *reply, struct error *error);
