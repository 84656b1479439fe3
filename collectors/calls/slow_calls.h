/* The slowest calls of each row and the latest samples of each event, as the kernel sends them. */
#pragma once

#include "collectors/rows/live_row.h"

void evidence_destroy(struct evidence *evidence);

/* Takes one record of the evidence ring. */
void slow_calls_on_record(struct engine *engine, const void *data, size_t size);
/* Offers a slow call that the kernel has not sent. Takes over `arena`, which holds it. */
void slow_calls_keep(struct live_row *live, struct arena *arena, const struct slow_call *call);
/* Moves on the windows of recent slow calls, and lets events send more samples. */
void slow_calls_maintain(struct engine *engine, int64_t now_ns);
void slow_calls_reset_recent(struct engine *engine);

void slow_calls_collect_row(struct live_row *live, struct arena *arena, struct row *row);
void slow_calls_collect_event(struct live_row *live, struct arena *arena, struct event *event);
