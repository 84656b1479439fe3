/*
 * Puts a stream's events in order of time. The runtime sends each burst thread by thread, so the
 * Stop event of a task that has changed thread can come before its Start.
 */
#pragma once

#include "base/vec.h"
#include "collectors/runtimes/dotnet/metadata.h"

/* Zeroed is empty. */
struct sorter {
    VEC(struct held_event *) heap;
    struct held_event *taken;
    size_t bytes;
    uint64_t serial;
};

/* Keeps a copy. */
void sorter_put(struct sorter *sorter, const struct trace_event *event);
/* The earliest, if it is from `until_ns` or before, or if very many are kept. Otherwise NULL. It
 * lasts until the next is taken. */
const struct trace_event *sorter_take(struct sorter *sorter, int64_t until_ns);
void sorter_finish(struct sorter *sorter);
