/* Keeping the calls of a strand, and what is proven of them, up to date: see strand.h. */
#pragma once

#include "collectors/watcher/strand_watchpoints.h"

/* Puts a call in its place among the others. False if the strand has too many. */
bool strand_add(struct strand *strand, const struct strand_call *call);
/* Ends the calls that are gone, extends those that go on, and adds the new ones. */
void strand_look(struct watcher_handles *handles, struct strand *strand, const struct look *look);
/* The strand has not run between two moments. */
void strand_prove_still(struct strand *strand, int64_t from_ns, int64_t to_ns);
/* Ends the calls whose watchpoints have fired, and those that are no longer watched for. */
void strand_settle(struct watcher_handles *handles, struct strand *strand);
/* Ends the call at `index` and all inside it. */
void strand_end_from(struct watcher_handles *handles, struct strand *strand, size_t index,
                     enum strand_ending ending);
/* Frees it, and reports nothing. */
void strand_finish(struct watchpoints *watchpoints, struct strand *strand);
