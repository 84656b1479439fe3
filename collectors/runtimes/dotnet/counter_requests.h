/*
 * Works out what to ask a runtime for, to get the counters that match some patterns. A SOURCE may
 * be an EventSource or a Meter, and nothing tells which, so both are asked for. What is wanted
 * later gets a request of its own, since starting over would lose what has been counted meanwhile.
 */
#pragma once

#include "collectors/runtimes/dotnet/counter_events.h"
#include "collectors/runtimes/dotnet/eventpipe.h"
#include "collectors/symbols/space.h"

struct wanted_names {
    VEC(const char *) all;
    size_t asked; /* so many are in a request already */
};

struct counter_requests {
    struct arena *arena;
    struct counter_patterns patterns;
    struct meter_settings settings;
    bool has_source_globs;
    bool is_due;                 /* a request would tell something new */
    struct wanted_names sources; /* EventSources */
    struct wanted_names meters;  /* "METER" or "METER\INSTRUMENT" */
    struct table wanted;
};

void counter_requests_init(struct counter_requests *requests);
void counter_requests_finish(struct counter_requests *requests);

/* "SOURCE:NAME", in which both may be globs. */
void counter_requests_add(struct counter_requests *requests, const char *pattern);
/* Looks for EventSources that a glob matches, in the memory of the process with this thread. Where
 * that is not allowed, only those of the framework are found. `space` may be NULL. */
void counter_requests_search(struct counter_requests *requests, const struct space *space,
                             pid_t tid);
/* Follows up what a process has said: meters that a glob matches, and another tool's settings. */
void counter_requests_learn(struct counter_requests *requests, struct counter_events *counters);
/* The next request, which lasts as long as `requests`; NULL if none is needed. */
const struct eventpipe_request *counter_requests_next(struct counter_requests *requests);
