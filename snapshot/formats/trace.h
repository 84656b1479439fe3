/*
 * Chrome's trace-event JSON, which Perfetto opens: the slowest and the open calls on a timeline by
 * thread, with their parts under them, and an arrow from each waker to the wait that it ended.
 */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

void snapshot_write_trace(FILE *stream, const struct snapshot *snapshot);
