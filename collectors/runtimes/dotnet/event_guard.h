/*
 * What events cost the target, and keeping that under --max-overhead.
 *
 * The cost is an estimate, from each event's size and the depth of its stack. Whatever it is above
 * the limit adds to a debt. When that is too large, the dearest source rests until it is paid off,
 * and then has another turn.
 */
#pragma once

#include "collectors/runtimes/dotnet/source.h"

struct event_guard *event_guard_create(struct target *target, double limit);
void event_guard_destroy(struct event_guard *guard);

void event_guard_charge(struct event_guard *guard, struct source *source,
                        const struct trace_event *event);
/* `now_ns` is the time up to which events have been charged. */
void event_guard_review(struct event_guard *guard, const struct sources *sources, int64_t now_ns);
bool event_guard_is_resting(const struct event_guard *guard, const struct source *source);
/* Adds to the snapshot's overhead. */
void event_guard_collect(struct event_guard *guard, struct snapshot *snapshot);
