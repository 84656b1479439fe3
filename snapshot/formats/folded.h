/* Folded stacks, as flame-graph tools read them: "outer;inner NANOSECONDS" for each call path. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/* The weights are self times, so a function's width in the graph is its total time. */
void snapshot_write_folded(FILE *stream, const struct snapshot *snapshot);
/* The stacks in which the slowest calls ran and waited. Nested calls count once. */
void snapshot_write_folded_why(FILE *stream, const struct snapshot *snapshot);
