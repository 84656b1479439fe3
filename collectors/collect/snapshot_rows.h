/* The snapshot's functions, spans and events, with the notes that their figures call for. */
#pragma once

#include "collectors/collect/collector.h"

/* The open calls must have been collected. */
void rows_collect(struct collector *collector, struct snapshot *snapshot, int64_t now_ns);

/* Frees what it keeps from one snapshot to the next. */
void rows_forget_shown(struct collector *collector);
