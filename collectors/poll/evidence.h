/* The slowest calls of each row and the latest samples of each event, as the kernel sends them. */
#pragma once

#include "collectors/attach/probed.h"

void evidence_destroy(struct evidence *evidence);

/* Takes one record of the evidence ring. */
void evidence_on_record(struct engine *engine, const void *data, size_t size);
/* Offers a slow call that the kernel has not sent. Takes over `arena`, which holds it. */
void evidence_keep_call(struct probed *probed, struct arena *arena, const struct slow_call *call);
/* Moves on the windows of recent slow calls, and lets events send more samples. */
void evidence_maintain(struct engine *engine, int64_t now_ns);
void evidence_reset_recent(struct engine *engine);

void evidence_collect_row(struct probed *probed, struct arena *arena, struct row *row);
void evidence_collect_event(struct probed *probed, struct arena *arena, struct event *event);
