/*
 * Reads the nettrace format, version 4, in which a .NET runtime streams its events. Put bytes in as
 * they come, and take events out.
 *
 * The stream is a series of blocks: of descriptions of events, of stacks, of events that refer to
 * those two by number, and sequence points. Each thread numbers its events, also those that the
 * runtime has no room for, so a gap tells how many were dropped. Nothing in it is trusted, and the
 * memory that it can take is bounded.
 */
#pragma once

#include "collectors/runtimes/dotnet/metadata.h"

enum nettrace_result {
    NETTRACE_EVENT,
    NETTRACE_HUNGRY, /* it needs more bytes */
    NETTRACE_ENDED,
    NETTRACE_DAMAGED, /* and nothing more can be read */
};

struct nettrace *nettrace_create(void);
void nettrace_destroy(struct nettrace *trace);

/* Call it only at the start, or after NETTRACE_HUNGRY. */
void nettrace_put(struct nettrace *trace, struct bytes bytes);
/* The event's `pid` is 0, and its thread and time are as the process sees them. */
enum nettrace_result nettrace_next(struct nettrace *trace, struct trace_event *event);

/* When the runtime began the stream, by its clock; 0 until that is known. */
int64_t nettrace_start_ns(const struct nettrace *trace);
/* Events come thread by thread. None that is still to come is from before this time. */
int64_t nettrace_sorted_ns(const struct nettrace *trace);
/* The events that are known to be missing so far. */
int64_t nettrace_dropped(const struct nettrace *trace);
