#include "collectors/runtimes/dotnet/feeds.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/peer.h"
#include "collectors/target/processes.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A thread that is held in dlopen can keep the runtime from answering. */
#define HELD_PATIENCE_NS (500 * NS_PER_MS)
#define DRAIN_PATIENCE_NS (2 * NS_PER_S)
#define LONGEST_DRAIN_NS (15 * NS_PER_S)
#define DELAYED_STEP_NS (10 * NS_PER_MS)

enum {
    EVENTS_AT_A_TIME = 8192
};

struct feed {
    const struct eventpipe_request *request;
    struct feed_listener listener;
    bool is_wanted;
    uint32_t generation;
};

struct stream {
    struct feed *feed;
    struct peer *peer;
    struct eventpipe *pipe; /* NULL between sessions */
    uint32_t generation;
    bool has_started, has_failed;
    int64_t asked_ns, stopped_ns, last_ns, retry_ns, dropped;
    int64_t behind_until_ns; /* its events have come later than the delay allows for */
};

struct feeds {
    struct target *target;
    int64_t delay_ns, horizon_ns;
    int64_t delivered;
    /* The runtime ends its sessions one by one. A drain leaves out what comes after this, so that
     * all delayed feeds end at one moment. */
    int64_t cutoff_ns;
    int epoll_fd;
    bool is_draining, have_run, spares_startups;
    VEC(struct feed *) all;
    VEC(struct peer *) peers;
    struct table peers_by_pid;
    VEC(struct stream *) open;
};

struct feeds *feeds_create(struct target *target, int64_t delay_ns)
{
    struct feeds *feeds = xcalloc(1, sizeof *feeds);
    *feeds = (struct feeds){target, delay_ns, .cutoff_ns = INT64_MAX,
                            .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    return feeds;
}

void feeds_spare_startups(struct feeds *feeds)
{
    feeds->spares_startups = true;
}

static void peer_destroy(struct peer *peer)
{
    vec_each(stream, &peer->streams) {
        eventpipe_destroy((*stream)->pipe);
        free(*stream);
    }
    vec_finish(&peer->streams);
    endpoint_close(&peer->endpoint);
    free(peer);
}

void feeds_destroy(struct feeds *feeds)
{
    vec_each(stream, &feeds->open)
        eventpipe_stop((*stream)->pipe);
    vec_each(peer, &feeds->peers)
        peer_destroy(*peer);
    vec_each(feed, &feeds->all)
        free(*feed);
    vec_finish(&feeds->all);
    vec_finish(&feeds->peers);
    vec_finish(&feeds->open);
    table_finish(&feeds->peers_by_pid);
    close(feeds->epoll_fd);
    free(feeds);
}

struct feed *feeds_add(struct feeds *feeds, const struct eventpipe_request *request,
                       struct feed_listener listener)
{
    struct feed *feed = xcalloc(1, sizeof *feed);
    *feed = (struct feed){request, listener, .is_wanted = true};
    vec_push(&feeds->all, feed);
    return feed;
}

void feed_set_wanted(struct feed *feed, bool is_wanted)
{
    feed->is_wanted = is_wanted;
}

void feed_restart(struct feed *feed)
{
    feed->generation++;
}

int feeds_fd(const struct feeds *feeds)
{
    return feeds->epoll_fd;
}

int64_t feeds_horizon_ns(const struct feeds *feeds)
{
    return feeds->horizon_ns;
}

bool feeds_have_run(const struct feeds *feeds)
{
    return feeds->have_run;
}

static void find_peers(struct feeds *feeds, int64_t now_ns)
{
    vec_each(each, &feeds->peers) {
        struct peer *peer = *each;
        const struct process *process = processes_get(feeds->target, peer->pid);
        if (!peer->is_gone && (!process || process->exec_id != peer->exec_id)) {
            peer->is_gone = true;
            table_remove(&feeds->peers_by_pid, (uint64_t)peer->pid);
        }
    }
    vec_each(process, &feeds->target->processes.all) {
        struct peer *peer = table_get(&feeds->peers_by_pid, (uint64_t)(*process)->pid);
        if (!peer) {
            peer = xcalloc(1, sizeof *peer);
            *peer = (struct peer){(*process)->pid, (*process)->exec_id, .endpoint.fd = -1,
                                  .is_new = feeds->horizon_ns != 0, .seen_ns = now_ns};
            vec_push(&feeds->peers, peer);
            table_put(&feeds->peers_by_pid, (uint64_t)peer->pid, peer);
        }
        if (now_ns >= peer->next_look_ns)
            peer_look(peer, feeds->target, *process, feeds->horizon_ns != 0, now_ns);
        peer->is_new |= peer->endpoint.fd < 0;
    }
}

static void forget_gone_peers(struct feeds *feeds)
{
    for (size_t i = feeds->peers.count; i-- > 0;) {
        struct peer *peer = feeds->peers.items[i];
        bool is_needed = !peer->is_gone;
        vec_each(stream, &peer->streams)
            is_needed |= (*stream)->pipe != NULL;
        if (is_needed)
            continue;
        peer_destroy(peer);
        vec_swap_remove(&feeds->peers, i);
    }
}

static void stream_open(struct feeds *feeds, struct stream *stream, int64_t now_ns)
{
    struct peer *peer = stream->peer;
    *stream = (struct stream){
        .feed = stream->feed,
        .peer = peer,
        .has_failed = stream->has_failed && !stream->has_started,
        .pipe =
            eventpipe_create(&peer->endpoint, peer->version, stream->feed->request, &peer->refusal),
        .generation = stream->feed->generation,
        .asked_ns = clock_monotonic_ns(),
        .retry_ns = now_ns + RETRY_NS,
    };
    if (!stream->pipe)
        return;
    epoll_ctl(feeds->epoll_fd, EPOLL_CTL_ADD, eventpipe_fd(stream->pipe),
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    vec_push(&feeds->open, stream);
}

static void start_and_stop(struct feeds *feeds, struct peer *peer, int64_t now_ns)
{
    while (peer->endpoint.fd >= 0 && peer->streams.count < feeds->all.count) {
        struct stream *stream = xcalloc(1, sizeof *stream);
        *stream = (struct stream){feeds->all.items[peer->streams.count], .peer = peer};
        vec_push(&peer->streams, stream);
    }
    vec_each(each, &peer->streams) {
        struct stream *stream = *each;
        bool is_wanted = stream->feed->is_wanted && !feeds->is_draining;
        bool is_due = is_wanted && !peer->is_gone &&
                      (stream->pipe ? stream->generation != stream->feed->generation
                                    : now_ns >= stream->retry_ns);
        if (is_due && feeds->spares_startups && dotnet_startup_left_ns(peer->pid)) {
            if (!stream->pipe)
                journal_note(&feeds->target->journal,
                             "what a new .NET process counted in its first 2 s may be missing: "
                             "turning counters on then could deadlock it");
        } else if (is_due && !stream->pipe) {
            stream_open(feeds, stream, now_ns);
        } else if (stream->pipe && !stream->stopped_ns && !peer->is_gone &&
                   (!is_wanted || stream->generation != stream->feed->generation)) {
            eventpipe_stop(stream->pipe);
            stream->stopped_ns = now_ns;
            stream->retry_ns = 0;
        }
    }
}

static void note_start(struct feeds *feeds, struct stream *stream)
{
    const struct feed_listener *listener = &stream->feed->listener;
    stream->has_started = feeds->have_run = true;
    stream->last_ns = eventpipe_began_ns(stream->pipe);
    if (feeds->delay_ns && stream->peer->is_new && dotnet_may_have_begun(stream->peer->pid))
        journal_note(&feeds->target->journal,
                     "the first events of a new .NET process may have been missed: it was running "
                     "before perfdash could reach it");
    stream->peer->is_new = false;
    if (listener->on_start)
        listener->on_start(listener->context, stream->peer->pid, stream->last_ns);
}

static const struct trace_event *stream_peek(struct feeds *feeds, struct stream *stream)
{
    const struct trace_event *event = eventpipe_peek(stream->pipe);
    const struct feed_listener *listener = &stream->feed->listener;
    int64_t dropped = eventpipe_dropped(stream->pipe) - stream->dropped;
    if (!stream->has_started && eventpipe_began_ns(stream->pipe))
        note_start(feeds, stream);
    stream->dropped += dropped;
    if (dropped && listener->on_dropped)
        listener->on_dropped(listener->context, stream->peer->pid, dropped);
    return event;
}

static int64_t due_ns(const struct trace_event *event)
{
    return event ? event->at_ns : INT64_MAX;
}

/* Passes on the events up to `until_ns`, the earliest first. False if it has left some. */
static bool deliver(struct feeds *feeds, int64_t until_ns)
{
    for (int budget = EVENTS_AT_A_TIME;;) {
        struct stream *first = NULL;
        int64_t first_ns = INT64_MAX;
        int64_t second_ns = INT64_MAX;
        vec_each(stream, &feeds->open) {
            int64_t at_ns = due_ns(stream_peek(feeds, *stream));
            second_ns = MIN(second_ns, MAX(first_ns, at_ns));
            first = at_ns < first_ns ? *stream : first;
            first_ns = MIN(first_ns, at_ns);
        }
        if (!first || first_ns > until_ns)
            return true;
        for (const struct trace_event *event;
             (event = stream_peek(feeds, first)) && event->at_ns <= MIN(until_ns, second_ns);) {
            if (budget-- == 0) {
                feeds->horizon_ns = MAX(feeds->horizon_ns, MIN(event->at_ns, feeds->cutoff_ns));
                return false;
            }
            first->last_ns = MAX(first->last_ns, MIN(event->at_ns, feeds->cutoff_ns));
            if (feeds->delay_ns && event->at_ns < until_ns - feeds->delay_ns && !feeds->is_draining)
                first->behind_until_ns = until_ns + feeds->delay_ns;
            if (event->at_ns <= feeds->cutoff_ns)
                first->feed->listener.on_event(first->feed->listener.context, event);
            eventpipe_advance(first->pipe);
            feeds->delivered++;
        }
    }
}

static enum feed_ending ending_of(const struct stream *stream)
{
    if (stream->peer->is_gone || !task_live_thread(stream->peer->pid))
        return FEED_EXITED;
    if (eventpipe_state(stream->pipe) != EVENTPIPE_ENDED)
        return FEED_CUT_OFF;
    return stream->stopped_ns ? FEED_STOPPED : FEED_EXITED;
}

static void stream_close(struct feeds *feeds, struct stream *stream)
{
    const struct feed_listener *listener = &stream->feed->listener;
    enum feed_ending ending = ending_of(stream);
    const char *failure = eventpipe_failure(stream->pipe);
    pid_t pid = stream->peer->pid;
    if (failure && ending == FEED_CUT_OFF) {
        error_fail(&stream->peer->refusal, "cannot trace process %d: %s", pid, failure);
        /* A runtime that is shutting down refuses too, but is not there to do so twice. */
        if (feeds->horizon_ns && (stream->has_failed || stream->has_started))
            journal_note(&feeds->target->journal, "%s", stream->peer->refusal.message);
        stream->has_failed = true;
    }
    if (ending == FEED_EXITED)
        stream->retry_ns = clock_monotonic_ns() + RETRY_NS;
    if (ending == FEED_EXITED && eventpipe_state(stream->pipe) != EVENTPIPE_ENDED &&
        stream->has_started && !stream->stopped_ns && feeds->delay_ns)
        journal_note(&feeds->target->journal,
                     "process %d was killed or crashed, so its last 100 ms of events are missing",
                     pid);
    if (stream->has_started && listener->on_end)
        listener->on_end(listener->context, pid, ending,
                         MAX(stream->last_ns, ending == FEED_STOPPED ? stream->stopped_ns : 0));
    epoll_ctl(feeds->epoll_fd, EPOLL_CTL_DEL, eventpipe_fd(stream->pipe), NULL);
    eventpipe_destroy(stream->pipe);
    stream->pipe = NULL;
}

static void close_ended(struct feeds *feeds)
{
    for (size_t i = feeds->open.count; i-- > 0;) {
        if (eventpipe_state(feeds->open.items[i]->pipe) >= EVENTPIPE_ENDED) {
            stream_close(feeds, feeds->open.items[i]);
            vec_swap_remove(&feeds->open, i);
        }
    }
}

static void tend_streams(struct feeds *feeds, int64_t now_ns)
{
    struct epoll_event ignored[64];
    epoll_wait(feeds->epoll_fd, ignored, COUNT_OF(ignored), 0);
    find_peers(feeds, now_ns);
    vec_each(peer, &feeds->peers)
        start_and_stop(feeds, *peer, now_ns);
}

/* From a runtime that is behind with its sending, silence does not mean that nothing has happened.
 */
static void move_horizon(struct feeds *feeds, int64_t until_ns)
{
    int64_t horizon_ns = MIN(until_ns, feeds->cutoff_ns);
    vec_each(stream, &feeds->open)
        if ((*stream)->behind_until_ns > until_ns && !feeds->is_draining)
            horizon_ns = MIN(horizon_ns, (*stream)->last_ns);
    feeds->horizon_ns = MAX(feeds->horizon_ns, horizon_ns);
}

int64_t feeds_poll(struct feeds *feeds)
{
    if (!feeds->all.count)
        return INT64_MAX;
    int64_t now_ns = clock_monotonic_ns();
    tend_streams(feeds, now_ns);
    bool waits = feeds->delay_ns && !feeds->is_draining;
    if (!deliver(feeds, waits ? now_ns - feeds->delay_ns : INT64_MAX))
        return now_ns;
    move_horizon(feeds, waits ? now_ns - feeds->delay_ns : now_ns);
    close_ended(feeds);
    forget_gone_peers(feeds);
    int64_t next_ns = INT64_MAX;
    vec_each(peer, &feeds->peers)
        if (!(*peer)->is_gone)
            next_ns = MIN(next_ns, (*peer)->next_look_ns);
    vec_each(stream, &feeds->open) {
        const struct trace_event *event = stream_peek(feeds, *stream);
        if (event)
            next_ns =
                MIN(next_ns, waits ? event->at_ns + feeds->delay_ns + DELAYED_STEP_NS : now_ns);
    }
    return next_ns;
}

static void wait_a_little(const struct feeds *feeds)
{
    struct epoll_event ignored[64];
    epoll_wait(feeds->epoll_fd, ignored, COUNT_OF(ignored), 10);
}

/* Returns whether none is still starting. */
static bool wait_for_starts(struct feeds *feeds, int64_t patience_ns)
{
    int64_t until_ns = clock_monotonic_ns() + patience_ns;
    tend_streams(feeds, clock_monotonic_ns());
    for (;; wait_a_little(feeds)) {
        bool is_starting = false;
        vec_each(stream, &feeds->open) {
            stream_peek(feeds, *stream);
            is_starting |= eventpipe_state((*stream)->pipe) == EVENTPIPE_STARTING;
        }
        if (!is_starting || clock_monotonic_ns() >= until_ns)
            return !is_starting;
    }
}

void feeds_catch_up(struct feeds *feeds, pid_t pid)
{
    struct peer *peer = table_get(&feeds->peers_by_pid, (uint64_t)pid);
    if (peer && peer->endpoint.fd < 0 && !peer->is_refused)
        peer->next_look_ns = 0;
    if (feeds->all.count)
        wait_for_starts(feeds, HELD_PATIENCE_NS);
}

bool feeds_settle(struct feeds *feeds, bool may_wait, struct error *error)
{
    if (!feeds->all.count)
        return true;
    vec_each(process, &feeds->target->processes.all)
        if (feeds->spares_startups && dotnet_is_in((*process)->space))
            dotnet_await_startup((*process)->pid);
    if (!wait_for_starts(feeds, START_PATIENCE_NS))
        return error_fail(error, "the .NET runtime does not answer. If the process is stopped or "
                                 "frozen, let it continue");
    close_ended(feeds);
    bool is_traced = feeds->open.count > 0;
    const struct peer *blamed = NULL;
    vec_each(peer, &feeds->peers) {
        bool is_dotnet = dotnet_is_in(processes_space(feeds->target, (*peer)->pid));
        if (is_traced && is_dotnet && (*peer)->refusal.kind && (*peer)->refusal.code != ENOENT)
            journal_note(&feeds->target->journal, "%s", (*peer)->refusal.message);
        is_traced |= (*peer)->endpoint.fd >= 0 && !(*peer)->refusal.kind;
        if (!blamed || (is_dotnet && (*peer)->refusal.kind))
            blamed = *peer;
    }
    feeds->horizon_ns = MAX(feeds->horizon_ns, 1);
    return is_traced || !blamed || peer_explain_failure(blamed, feeds->target, may_wait, error);
}

static bool all_are_stopped(const struct feeds *feeds)
{
    vec_each(stream, &feeds->open)
        if (!peer_is_stopped((*stream)->peer, feeds->target))
            return false;
    return true;
}

void feeds_drain(struct feeds *feeds)
{
    int64_t began_ns = clock_monotonic_ns();
    int64_t heard_ns = began_ns;
    feeds->is_draining = true;
    feeds->cutoff_ns = feeds->delay_ns ? began_ns : INT64_MAX;
    while (feeds->open.count) {
        int64_t before = feeds->delivered;
        bool has_more = feeds_poll(feeds) <= clock_monotonic_ns();
        int64_t now_ns = clock_monotonic_ns();
        heard_ns = feeds->delivered > before ? now_ns : heard_ns;
        if (now_ns - heard_ns > DRAIN_PATIENCE_NS || now_ns - began_ns > LONGEST_DRAIN_NS)
            break;
        if (!has_more && all_are_stopped(feeds))
            break;
        if (!has_more)
            wait_a_little(feeds);
    }
    if (feeds->open.count && feeds->delay_ns)
        journal_note(&feeds->target->journal, "the .NET runtime did not send its last events in "
                                              "time, so any from its last 100 ms are missing");
    feeds->is_draining = false;
    feeds->cutoff_ns = INT64_MAX;
}
