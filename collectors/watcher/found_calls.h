/*
 * Reports the calls that the watcher knows of: as open and perhaps stuck while they last, and as
 * slow calls once they end.
 */
#pragma once

#include "collectors/calls/earlier_call.h"
#include "collectors/watcher/handles.h"
#include "collectors/watcher/strand.h"

/* Counts a followed call that the kernel has not ended, and reports a call that was long. */
void found_call_end(struct watcher_handles *handles, const struct strand *strand,
                    const struct strand_call *call, enum strand_ending ending);

/* Returns whether one of the strand's calls has newly become stuck. */
bool found_calls_check(struct watcher_handles *handles, struct strand *strand);
/* Ids are taken from `last_id`. */
void found_calls_list(struct watcher_handles *handles, struct strand *strand, uint64_t *last_id,
                      struct arena *arena, struct open_call_list *list);
