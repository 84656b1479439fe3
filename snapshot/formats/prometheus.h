/* Prometheus's text format. docs/prometheus.md lists the metrics. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/* Captured values may be secret and have no bound, so they are labels only `with_fields`. */
void snapshot_write_prometheus(FILE *stream, const struct snapshot *snapshot, bool with_fields);
