/*
 * Opens, advances and closes spans as their events come. Without a key, points pair by the activity
 * id of a Start event, which follows the work through `await` from thread to thread, and otherwise
 * by their thread.
 */
#pragma once

#include "collectors/runtimes/dotnet/occurrence.h"
#include "collectors/runtimes/dotnet/source.h"

struct event_spans;
struct event_span;

/* An event's part in a span. */
struct event_point {
    struct event_span *span;
    int index; /* from 0, or SPAN_CANCEL */
    bool fallback;
    bool begins_activity;
};

void span_pairing_reach(struct event_spans *spans, const struct event_point *point,
                        const struct occurrence *occurrence);
/* The thread has thrown an exception. */
void span_pairing_throw(struct event_spans *spans, pid_t tid, int64_t at_ns);
/* The spans of that process which rely on the source will not be seen to end. They are abandoned if
 * the process `has_exited`, and otherwise untimed. */
void span_pairing_give_up(struct event_spans *spans, const struct source *source, pid_t pid,
                          bool has_exited);

/* Closes those that an ended thread or an exception has left. Events have come up to `now_ns`. */
void span_pairing_abandon_left(struct event_spans *spans, struct event_span *span, int64_t now_ns);
/* Of one process, or of all for a `pid` of 0. `outcome` is the count that they go to, or NULL. */
void span_pairing_close_all(struct event_spans *spans, struct event_span *span, pid_t pid,
                            int64_t *outcome);
