#include "collectors/runtimes/dotnet/eventpipe.h"

#include "base/clock.h"
#include "base/table.h"
#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/ipc.h"
#include "collectors/runtimes/dotnet/nettrace.h"
#include "collectors/runtimes/dotnet/relay.h"
#include "collectors/runtimes/dotnet/sorter.h"

#include <errno.h>
#include <sys/socket.h>

/* A burst whose last block happened to be full has ended once nothing has come for this long. */
#define QUIET_NS (100 * NS_PER_MS)
#define THREADS_REREAD_NS (5 * NS_PER_MS)

enum {
    /* The most that the runtime may allocate for events that it has not sent yet. */
    RUNTIME_BUFFER_MB = 64,
    /* Any other number can crash the target. */
    FORMAT_NETTRACE = 1,
    FIRST_VERSION_WITH_OPTIONAL_STACKS = 9,
    READ_BYTES = 64 << 10,
    MOST_KNOWN_THREADS = 1 << 16,
};

struct eventpipe {
    pid_t pid;
    struct relay relay;
    struct nettrace *trace;
    struct sorter sorter;
    enum eventpipe_state state;
    enum eventpipe_state ending; /* once the stream has ended: the state after its last event */
    bool has_reply;
    struct error failure;
    struct trace_event event;
    bool has_event;

    /* A process in a container can have a clock and thread ids of its own. */
    int64_t asked_ns, read_ns, clock_offset_ns;
    bool knows_clock, has_own_ids;
    struct table outer_tids; /* by the inner ones */
    struct table seen_tids;
    int64_t threads_read_ns;
};

static bool start_relay(struct relay *relay, const struct endpoint *endpoint, int version,
                        const struct eventpipe_request *request, struct error *error)
{
    bool can_choose = version >= FIRST_VERSION_WITH_OPTIONAL_STACKS;
    struct ipc_payload payload = {0};
    ipc_put_u32(&payload, RUNTIME_BUFFER_MB);
    ipc_put_u32(&payload, FORMAT_NETTRACE);
    vec_push(&payload, request->rundown);
    if (can_choose)
        vec_push(&payload, request->stacks);
    ipc_put_u32(&payload, (uint32_t)request->provider_count);
    for (size_t i = 0; i < request->provider_count; i++) {
        const struct provider *provider = &request->providers[i];
        ipc_put_u64(&payload, provider->keywords);
        ipc_put_u32(&payload, provider->level);
        ipc_put_string(&payload, provider->name);
        ipc_put_string(&payload, provider->arguments);
    }
    bool ok =
        relay_init(relay, endpoint, can_choose ? IPC_COLLECT_TRACING_3 : IPC_COLLECT_TRACING_2,
                   &payload, error);
    vec_finish(&payload);
    return ok;
}

struct eventpipe *eventpipe_create(const struct endpoint *endpoint, int version,
                                   const struct eventpipe_request *request, struct error *error)
{
    struct eventpipe *pipe = xcalloc(1, sizeof *pipe);
    pipe->pid = endpoint->pid;
    pipe->has_own_ids = task_inner_id(pipe->pid, 0) != pipe->pid;
    pipe->trace = nettrace_create();
    pipe->asked_ns = clock_monotonic_ns();
    if (start_relay(&pipe->relay, endpoint, version, request, error))
        return pipe;
    eventpipe_destroy(pipe);
    return NULL;
}

void eventpipe_destroy(struct eventpipe *pipe)
{
    if (!pipe)
        return;
    relay_finish(&pipe->relay);
    sorter_finish(&pipe->sorter);
    nettrace_destroy(pipe->trace);
    table_finish(&pipe->outer_tids);
    table_finish(&pipe->seen_tids);
    free(pipe);
}

int eventpipe_fd(const struct eventpipe *pipe)
{
    return pipe->relay.fd;
}

/* The runtime writes a reply in one piece. */
static bool take_reply(struct eventpipe *pipe)
{
    char first = 0;
    if (recv(pipe->relay.fd, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN)
        return false;
    struct ipc_reply reply;
    pipe->has_reply = ipc_receive(pipe->relay.fd, 10 * NS_PER_MS, &reply, &pipe->failure);
    if (!pipe->has_reply)
        pipe->state = EVENTPIPE_BROKEN;
    else if (pipe->state == EVENTPIPE_STARTING)
        pipe->state = EVENTPIPE_RUNNING;
    return pipe->has_reply;
}

static bool take_bytes(struct eventpipe *pipe)
{
    uint8_t bytes[READ_BYTES];
    ssize_t got = recv(pipe->relay.fd, bytes, sizeof bytes, 0);
    pipe->read_ns = got > 0 ? clock_monotonic_ns() : pipe->read_ns;
    if (got > 0)
        nettrace_put(pipe->trace, (struct bytes){bytes, (size_t)got});
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        pipe->ending = EVENTPIPE_BROKEN;
    return got > 0;
}

/* The stream began after we asked for it and before now, unless the clocks differ. */
static void compare_clocks(struct eventpipe *pipe)
{
    int64_t start_ns = nettrace_start_ns(pipe->trace);
    pipe->knows_clock = start_ns != 0;
    if (start_ns && (start_ns < pipe->asked_ns || start_ns > clock_monotonic_ns()))
        pipe->clock_offset_ns = pipe->asked_ns - start_ns;
}

static void read_threads(struct eventpipe *pipe)
{
    if (pipe->seen_tids.count > MOST_KNOWN_THREADS) {
        table_finish(&pipe->outer_tids);
        table_finish(&pipe->seen_tids);
    }
    struct task_ids tids = {0};
    task_list(pipe->pid, &tids);
    vec_each(tid, &tids) {
        if (table_get(&pipe->seen_tids, (uint64_t)*tid))
            continue;
        table_put(&pipe->seen_tids, (uint64_t)*tid, pipe);
        table_put(&pipe->outer_tids, (uint64_t)task_inner_id(pipe->pid, *tid),
                  (void *)(uintptr_t)*tid);
    }
    vec_finish(&tids);
    pipe->threads_read_ns = clock_monotonic_ns();
}

/* A thread that has ended already keeps the id that it had inside. */
pid_t eventpipe_outer_tid(const struct trace_event *event, pid_t tid)
{
    struct eventpipe *pipe = event->pipe;
    if (!pipe->has_own_ids || !tid)
        return tid;
    void *known = table_get(&pipe->outer_tids, (uint64_t)tid);
    if (!known &&
        MIN(event->at_ns, clock_monotonic_ns() - THREADS_REREAD_NS) > pipe->threads_read_ns) {
        read_threads(pipe);
        known = table_get(&pipe->outer_tids, (uint64_t)tid);
    }
    return known ? (pid_t)(uintptr_t)known : tid;
}

/* Moves the next event, if there is one, into the sorter. False if nothing more has come. */
static bool read_on(struct eventpipe *pipe)
{
    struct trace_event event;
    enum nettrace_result result = nettrace_next(pipe->trace, &event);
    if (!pipe->knows_clock)
        compare_clocks(pipe);
    if (result == NETTRACE_EVENT) {
        sorter_put(&pipe->sorter, &event);
    } else if (result == NETTRACE_ENDED) {
        pipe->ending = EVENTPIPE_ENDED;
    } else if (result == NETTRACE_DAMAGED) {
        pipe->ending = EVENTPIPE_BROKEN;
        error_fail(&pipe->failure, "its stream of events is damaged");
    }
    return result == NETTRACE_EVENT || (result == NETTRACE_HUNGRY && take_bytes(pipe));
}

static const struct trace_event *next_in_order(struct eventpipe *pipe)
{
    for (bool has_more = !pipe->ending; has_more; has_more = read_on(pipe)) {
        const struct trace_event *event =
            sorter_take(&pipe->sorter, nettrace_sorted_ns(pipe->trace));
        if (event)
            return event;
    }
    bool is_over = pipe->ending || clock_monotonic_ns() - pipe->read_ns > QUIET_NS;
    return is_over ? sorter_take(&pipe->sorter, INT64_MAX) : NULL;
}

const struct trace_event *eventpipe_peek(struct eventpipe *pipe)
{
    if (pipe->has_event)
        return &pipe->event;
    if (pipe->state >= EVENTPIPE_ENDED || (!pipe->has_reply && !take_reply(pipe)))
        return NULL;
    const struct trace_event *event = next_in_order(pipe);
    if (!event) {
        pipe->state = pipe->ending ? pipe->ending : pipe->state;
        return NULL;
    }
    pipe->has_event = true;
    pipe->event = *event;
    pipe->event.pid = pipe->pid;
    /* A time that is still to come is false, and would hold up the events behind it. */
    pipe->event.at_ns = MIN(event->at_ns + pipe->clock_offset_ns, pipe->read_ns);
    pipe->event.pipe = pipe;
    pipe->event.tid = eventpipe_outer_tid(&pipe->event, event->tid);
    return &pipe->event;
}

void eventpipe_advance(struct eventpipe *pipe)
{
    pipe->has_event = false;
}

void eventpipe_stop(struct eventpipe *pipe)
{
    if (pipe->state >= EVENTPIPE_STOPPING)
        return;
    pipe->state = EVENTPIPE_STOPPING;
    relay_stop(&pipe->relay);
}

int64_t eventpipe_began_ns(const struct eventpipe *pipe)
{
    return pipe->has_reply ? pipe->asked_ns : 0;
}

enum eventpipe_state eventpipe_state(const struct eventpipe *pipe)
{
    return pipe->state;
}

int64_t eventpipe_dropped(const struct eventpipe *pipe)
{
    return nettrace_dropped(pipe->trace);
}

const char *eventpipe_failure(const struct eventpipe *pipe)
{
    return pipe->failure.kind ? pipe->failure.message : NULL;
}
