/* The target's own counters as metrics, for prometheus.c. Each tag becomes a label, `tag_NAME`. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

void prometheus_write_counters(FILE *stream, const struct snapshot *snapshot);
