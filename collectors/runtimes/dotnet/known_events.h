/*
 * Events that perfdash has to know in advance: the runtime's own, which come with no description,
 * and those that a provider sends only when it is given arguments. Once described here they are
 * rows and points of spans like any other.
 */
#pragma once

#include "collectors/runtimes/dotnet/eventpipe.h"
#include "collectors/runtimes/dotnet/payload.h"

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

/* How far the runtime has optimized a method's code. */
enum code_tier {
    TIER_UNOPTIMIZED = 1,
    TIER_0 = 3,
    TIER_0_INSTRUMENTED = 6,
};

static inline enum code_tier code_tier_of(uint64_t method_flags)
{
    return method_flags >> 7 & 7;
}

struct known_event {
    /* As it is shown. If it has fields, they replace those that the stream describes. */
    struct trace_type type;
    /* What to enable. Events with the same one share a session, which the guard samples as one. */
    const struct provider *source;
    /* Its name in the stream, or NULL if it is recognised by its id. */
    const char *streamed_name;
    /* May change `*fields`, which are in `room`. False if the event is not this one. Or NULL. */
    bool (*rewrite)(struct fields *fields, struct payload_room *room);
    int64_t making_ns; /* what each event of its source costs the target before it is written */
    /* It begins work that has no last event if it fails, which throws an exception on its thread.
     */
    bool is_left_by_throw;
    bool is_throw;
    bool ends_with_tid; /* its last field, once rewritten, is the id of a thread */
};

/* It ends with one that has no source. */
extern const struct known_event known_events[];
