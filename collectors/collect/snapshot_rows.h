/* The snapshot's functions, spans and events, with the notes that their figures call for. */
#pragma once

#include "snapshot/snapshot.h"

struct engine;

/* The open calls must have been collected. */
void rows_collect(struct engine *engine, struct snapshot *snapshot, int64_t now_ns);
/* Finds the source lines of some more rows, for a few milliseconds. */
void rows_find_sources(struct engine *engine);
