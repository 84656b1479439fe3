#include "collectors/runtimes/dotnet/peer.h"

#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/ipc.h"
#include "collectors/target/processes.h"

#include <errno.h>

#define LOOK_SOONEST_NS (2 * NS_PER_MS)

enum {
    LOOKS_IN_AN_AGE = 100
};

/* Under `run` one thread may be held while the runtime answers on another. */
bool peer_is_stopped(const struct peer *peer, const struct target *target)
{
    struct task_ids tids = {0};
    task_list(peer->pid, &tids);
    bool all = tids.count > 0;
    vec_each(tid, &tids)
        all = all && inspect_is_stopped(target->inspector, peer->pid, *tid);
    vec_finish(&tids);
    return all;
}

/* A runtime that is starting opens its socket within moments, so looks get rarer with age. */
void peer_look(struct peer *peer, struct target *target, const struct process *process,
               bool notes_refusal, int64_t now_ns)
{
    int64_t rest_ns =
        MIN(MAX((now_ns - peer->seen_ns) / LOOKS_IN_AN_AGE, LOOK_SOONEST_NS), RETRY_NS);
    bool is_dotnet = dotnet_is_in(process->space);
    peer->next_look_ns = now_ns + rest_ns;
    if (!is_dotnet && peer->pid != target->processes.pid) {
        peer->next_look_ns += 10 * rest_ns;
    } else if (is_dotnet && peer_is_stopped(peer, target)) {
        error_fail(
            &peer->refusal,
            "process %d is stopped or frozen, so its .NET runtime cannot answer: let it continue",
            peer->pid);
        peer->refusal.code = ENOENT;
    } else if (ipc_open(&peer->endpoint, peer->pid, &peer->version, &peer->refusal)) {
        peer->next_look_ns = INT64_MAX;
    } else if (peer->refusal.code == ETIMEDOUT) {
        peer->next_look_ns = clock_monotonic_ns() + 10 * RETRY_NS;
    } else if (is_dotnet &&
               (peer->refusal.code != ENOENT || now_ns - peer->seen_ns > START_PATIENCE_NS)) {
        peer->is_refused = true;
        peer->next_look_ns = INT64_MAX;
        if (notes_refusal && task_live_thread(peer->pid))
            journal_note(&target->journal, "%s", peer->refusal.message);
    }
}

bool peer_explain_failure(const struct peer *peer, struct target *target, bool may_wait,
                          struct error *error)
{
    bool is_dotnet = dotnet_is_in(processes_space(target, peer->pid));
    if (may_wait && (!is_dotnet || peer->refusal.code == ENOENT))
        return true;
    if (!is_dotnet && peer->endpoint.fd < 0)
        return error_fail(
            error, "process %d does not run .NET, whose events and counters those are", peer->pid);
    return error_fail(error, "%s", peer->refusal.message);
}
