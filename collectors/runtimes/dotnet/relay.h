/*
 * A .NET process cannot exit while it waits to write to a reader that does not read. So perfdash,
 * which can be suspended, stopped or stuck, never is that reader. A small process of its own, the
 * relay, reads each stream of events and passes it on.
 *
 * The relay keeps what perfdash has not taken yet. If that grows past its room, it hangs up on the
 * target, which then goes on untraced. It is outside perfdash's terminal and process group, and
 * continues itself if it is stopped. It also ends the runtime's session when perfdash asks or dies,
 * which an idle runtime would not notice.
 */
#pragma once

#include "collectors/runtimes/dotnet/ipc.h"

struct relay {
    pid_t pid;
    int fd; /* gives all that comes on the connection, the reply first; it does not block */
};

/* The relay connects and sends the command itself, once it is safe from being stopped. */
bool relay_init(struct relay *relay, const struct endpoint *endpoint, enum ipc_command command,
                const struct ipc_payload *payload, struct error *error);
/* Has it end the session. The rest of the stream still comes, and then its end. */
void relay_stop(const struct relay *relay);
/* Waits for it to end, which takes a moment if the stream has not. */
void relay_finish(struct relay *relay);
