/* Spans: passages from one function's entry or return to another's. They follow the rules of the
 * kernel's (bpf/spans.bpf.h), within one process. */
#pragma once

#include "agent/tally.h"

#include <stdbool.h>

/* Passes the points that are at the call's entry, or at its return. */
void spans_reach(struct recording *recording, const struct recorded_call *call, bool is_return,
                 uint64_t now_ns, const struct thread_place *place);
/* Abandons those that are paired by a thread which is ending. */
void spans_leave_thread(struct recording *recording, uint32_t tid,
                        const struct thread_place *place);
