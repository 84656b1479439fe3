/* The places in which tasks and spans are kept while they are on no thread's stack. */
#pragma once

#include "agent/recording.h"

#include <stdbool.h>

/* The first that is free, so that few pages are touched. NULL if there is none. */
struct recorded_call *slot_allocate(struct recording *recording);
/* Makes it known under its `task_id`, and starts its time. Without room it is released. */
bool slot_publish(struct recording *recording, struct recorded_call *slot, uint64_t start_ns);
void slot_release(struct recording *recording, struct recorded_call *slot);

/* `span_key` is 0 for a task. NULL if there is none. */
struct recorded_call *slot_find(struct recording *recording, uint32_t id, uint64_t span_key);
/* The same, and the caller then owns its end, and releases it. */
struct recorded_call *slot_take(struct recording *recording, uint32_t id, uint64_t span_key);
/* Takes the next from `*index` on that `is_wanted`. */
struct recorded_call *slot_take_next(struct recording *recording, uint32_t *index,
                                     bool (*is_wanted)(const struct recorded_call *, uint32_t),
                                     uint32_t argument);
