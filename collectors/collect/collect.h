/* Making a snapshot out of all that is polled. */
#pragma once

#include "snapshot/snapshot.h"

struct engine;

/* `before`, which may be NULL, is the last tick: the new snapshot's history continues its. */
const struct snapshot *collect(struct engine *engine, const struct snapshot *before);
