/*
 * One EventPipe session: a .NET process streams the events of some providers until it is stopped.
 * Nothing here waits. Events come in order of time, and up to about 100 ms late.
 */
#pragma once

#include "collectors/runtimes/dotnet/endpoint.h"
#include "collectors/runtimes/dotnet/metadata.h"

#define ALL_KEYWORDS UINT64_MAX

/* A source of events, and which of them are wanted. */
struct provider {
    const char *name;
    uint64_t keywords;
    enum trace_level level;
    const char *arguments; /* "KEY=VALUE;KEY=VALUE", or NULL */
};

struct eventpipe_request {
    const struct provider *providers;
    size_t provider_count;
    bool stacks;  /* .NET 8 takes them in any case */
    bool rundown; /* after eventpipe_stop, the runtime lists its methods and modules */
};

enum eventpipe_state {
    EVENTPIPE_STARTING,
    EVENTPIPE_RUNNING,
    EVENTPIPE_STOPPING,
    EVENTPIPE_ENDED,  /* in good order: after a stop, or as the process exited */
    EVENTPIPE_BROKEN, /* refused, cut off or damaged */
};

/* `version` is from ipc_open. The endpoint may be closed afterwards. */
struct eventpipe *eventpipe_create(const struct endpoint *endpoint, int version,
                                   const struct eventpipe_request *request, struct error *error);
/* This can take a moment, unless it has ended. */
void eventpipe_destroy(struct eventpipe *pipe);

/* Readable when there may be more. */
int eventpipe_fd(const struct eventpipe *pipe);
/* The next event, or NULL if none has come. It stays the next one until eventpipe_advance. */
const struct trace_event *eventpipe_peek(struct eventpipe *pipe);
void eventpipe_advance(struct eventpipe *pipe);
/* Our id for a thread that the process knew as `tid` when it wrote the event. */
pid_t eventpipe_outer_tid(const struct trace_event *event, pid_t tid);
/* The events so far still come. */
void eventpipe_stop(struct eventpipe *pipe);

/* These are as of the last peek. */
/* When it began to take events; 0 until the runtime has agreed to. */
int64_t eventpipe_began_ns(const struct eventpipe *pipe);
enum eventpipe_state eventpipe_state(const struct eventpipe *pipe);
int64_t eventpipe_dropped(const struct eventpipe *pipe);
/* Why it is broken; NULL if it was only cut off. */
const char *eventpipe_failure(const struct eventpipe *pipe);
