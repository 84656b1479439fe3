/* Makes a snapshot from what the other parts have counted and found. It changes no probe. */
#pragma once

#include "collectors/collect/collector.h"

/* `before`, which may be NULL, is the last tick: the new snapshot's history continues its. */
const struct snapshot *collect(struct collector *collector, const struct snapshot *before);
