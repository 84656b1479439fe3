/*
 * Each row's slowest calls, since attach and lately, and each event's latest samples. The kernel
 * sends a call, with its stack, only if it is slow enough for one of those lists.
 */
#pragma once

#include "collectors/why/explainer.h"

struct slow_call_lists *slow_calls_create(struct live_rows *live_rows, struct explainer *explainer);
void slow_calls_destroy(struct slow_call_lists *slow_calls);

/* Takes one record of the kernel's ring of slow calls and event samples. */
void slow_calls_on_record(struct slow_call_lists *slow_calls, const void *data, size_t size);
/* Offers a slow call that the kernel has not sent. Takes over `arena`, which holds it. */
void slow_calls_keep(struct slow_call_lists *slow_calls, struct live_row *live, struct arena *arena,
                     const struct slow_call *call);
/* Counts a long call that no probe has seen. It stays out of the row's histogram. */
void slow_calls_count_found(struct slow_call_lists *slow_calls, const struct live_row *live,
                            int64_t duration_ns);
/* Moves on the windows of recent slow calls, and lets events send more samples. */
void slow_calls_maintain(struct slow_call_lists *slow_calls, int64_t now_ns);
void slow_calls_reset_recent(struct slow_call_lists *slow_calls);

/* These put the lists into a snapshot, whose arena then keeps them. */
void slow_calls_collect_row(struct slow_call_lists *slow_calls, struct live_row *live,
                            struct arena *arena, struct row *row);
void slow_calls_collect_event(struct slow_call_lists *slow_calls, struct live_row *live,
                              struct arena *arena, struct event *event);
