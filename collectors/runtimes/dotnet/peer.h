/* Finding out whether a process runs .NET, and reaching its diagnostics socket, for feeds.h. */
#pragma once

#include "base/clock.h"
#include "collectors/runtimes/dotnet/endpoint.h"
#include "collectors/target/target.h"

#define START_PATIENCE_NS (5 * NS_PER_S)
#define RETRY_NS NS_PER_S

struct stream;

/* A process of the target, as long as it runs one program. */
struct peer {
    pid_t pid;
    uint32_t exec_id;
    struct endpoint endpoint; /* open once it has proved to be .NET */
    int version;
    struct error refusal;
    bool is_gone, is_refused;
    bool is_new; /* it has started since attach, so none of its events should be missed */
    int64_t seen_ns, next_look_ns;
    VEC(struct stream *) streams; /* one for each feed */
};

/* Opens its `endpoint`, or sets its `refusal`; and sets when to look again. */
void peer_look(struct peer *peer, struct target *target, const struct process *process,
               bool notes_refusal, int64_t now_ns);
/* Whether all its threads are. */
bool peer_is_stopped(const struct peer *peer, const struct target *target);
/* For one that is not traced. It is no failure if that may change and the caller `may_wait`. */
bool peer_explain_failure(const struct peer *peer, struct target *target, bool may_wait,
                          struct error *error);
