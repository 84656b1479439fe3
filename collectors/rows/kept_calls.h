/*
 * The calls that a row keeps: its slowest since attach, and those of a few recent windows of time.
 * An event keeps its latest samples instead, which rank by their time. Each is in an arena of its
 * own, and snapshots share the lists until they change.
 */
#pragma once

#include "snapshot/snapshot.h"

enum {
    KEPT_WINDOWS = 4,
    KEPT_SAMPLES = 32,
};

struct kept_calls *kept_calls_create(bool is_event);
void kept_calls_destroy(struct kept_calls *lists);

/* Whether one of this rank, its duration or an event's time, would make a list. */
bool kept_calls_take(const struct kept_calls *lists, int64_t rank);
/* Takes over `arena`, which holds `item`: a struct slow_call or a struct event_sample. */
void kept_calls_keep(struct kept_calls *lists, struct arena *arena, const void *item, int64_t rank);

/* Forgets the oldest window. */
void kept_calls_start_window(struct kept_calls *lists);
/* The shortest call of the present window if that is full, and otherwise 0. */
int64_t kept_calls_least_recent_ns(const struct kept_calls *lists);

/* These put the lists into a snapshot, whose arena then keeps them. */
void kept_calls_collect_row(struct kept_calls *lists, struct arena *arena, struct row *row);
void kept_calls_collect_event(struct kept_calls *lists, struct arena *arena, struct event *event);
