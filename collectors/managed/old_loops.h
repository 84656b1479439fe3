/*
 * A method that is running as probes go in keeps its old machine code until it returns. If that has
 * a probed method inlined into a loop, any number of calls go unseen. The runtime does not tell
 * what it has inlined, so the rows that the loop's IL can reach get a note.
 */
#pragma once

#include "collectors/recorded/sources.h"

/* For a struct recorded_runtime, whose `owner` is a struct managed_process. */
void old_loops_note(const struct sources *sources, void *owner, const struct frame *frame,
                    uint32_t token, int64_t found_ns);
