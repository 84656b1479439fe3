/*
 * Long calls of inlined copies while their probes are out. A copy has no return address to watch.
 * But a call that it makes has, and the copy lasts at least as long, so that call stands for it.
 */
#pragma once

#include "collectors/watcher/frame_owners.h"

struct copy_owners VEC_OF(struct frame_owner);

/* Appends the watched rows that have a copy which has called the frame at `index`, unless a probe
 * has seen that copy begin. The frame must have a caller. */
void copy_calls_find(struct watcher_handles *handles, const struct strand *strand,
                     const struct look *look, size_t index, struct copy_owners *owners);
/* Where `stack` has the row's copy, given where it has the function that the copy has called. */
size_t copy_calls_frame(const struct stack *stack, size_t callee, const struct live_row *row);
