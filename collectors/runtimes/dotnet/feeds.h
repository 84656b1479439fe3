/*
 * A feed is an EventPipe session that is kept open in every .NET process of the target: in those
 * that start later too, and again after it has been cut off.
 *
 * A runtime sends its events in bursts, about every 100 ms. With a delay longer than that, the
 * events of all feeds are passed on evenly and in order of time, so that rates are steady.
 */
#pragma once

#include "collectors/runtimes/dotnet/eventpipe.h"
#include "collectors/target/target.h"

enum feed_ending {
    FEED_STOPPED, /* as asked */
    FEED_EXITED,  /* with its process */
    FEED_CUT_OFF, /* events are missed until it has started again */
};

/* All but the first may be NULL. They must not add feeds. */
struct feed_listener {
    void (*on_event)(void *context, const struct trace_event *event);
    void (*on_start)(void *context, pid_t pid, int64_t at_ns);
    /* It has had every event up to `at_ns`. */
    void (*on_end)(void *context, pid_t pid, enum feed_ending ending, int64_t at_ns);
    /* The runtime had no room for so many, just before the next event. */
    void (*on_dropped)(void *context, pid_t pid, int64_t count);
    void *context;
};

struct feeds *feeds_create(struct target *target, int64_t delay_ns);
void feeds_destroy(struct feeds *feeds);
/* For counters: no session is started, or started anew, while a program is starting up. */
void feeds_spare_startups(struct feeds *feeds);

/* What `request` points to must last. A change to it holds for sessions that start afterwards. */
struct feed *feeds_add(struct feeds *feeds, const struct eventpipe_request *request,
                       struct feed_listener listener);
/* Starts or stops its sessions, at the next poll. A new feed is wanted. */
void feed_set_wanted(struct feed *feed, bool is_wanted);
/* Stops its sessions, so that new ones follow. */
void feed_restart(struct feed *feed);

/* These serve as the members of a struct monitor_type. */
int feeds_fd(const struct feeds *feeds);
int64_t feeds_poll(struct feeds *feeds);
void feeds_catch_up(struct feeds *feeds, pid_t pid);
void feeds_drain(struct feeds *feeds);
/* Waits until the feeds run. Fails if no process can be traced, unless one may yet and `may_wait`.
 */
bool feeds_settle(struct feeds *feeds, bool may_wait, struct error *error);

/* Every event that has come from before this time has been passed on. */
int64_t feeds_horizon_ns(const struct feeds *feeds);
/* Whether any process has ever been traced. */
bool feeds_have_run(const struct feeds *feeds);
