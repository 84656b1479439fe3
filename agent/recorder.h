/*
 * The recorder counts and times calls inside the target, for any runtime that can be made to call
 * it at a function's entry and at every way out. It takes no locks, and leaves errno alone.
 *
 * A *probe* is a number that stands for one row in one session, and a *ticket* for one open call.
 * Those of an earlier session are ignored, since probed code may run long after perfdash has left.
 * A ticket of 0 is always allowed.
 *
 * A plain call is recorder_enter and then recorder_leave. A call that waits off its thread has
 * several *runs*. The first begins with recorder_enter and the others with recorder_resume. The
 * last ends with recorder_leave and the others with recorder_suspend.
 *
 * `frame` is the frame pointer of the function that the probed code has called.
 */
#pragma once

#include "agent/values.h"

bool recorder_init(struct recording *recording);
/* The recording must be all zeros. Returns the session's number, which is not 0. */
uint32_t recorder_start(void);
void recorder_stop(void);
/* For a row that perfdash has disabled. */
void recorder_drop_row(uint32_t row);

static inline uint64_t recorder_probe(uint32_t session, uint32_t row)
{
    return (uint64_t)session << 32 | row;
}

/* `anchor` is an address in the call's frame. `fields` is NULL if the probe has none. */
uint64_t recorder_enter(uint64_t probe, const uint64_t *frame, uint64_t anchor,
                        const struct field_sources *fields);
uint64_t recorder_resume(uint64_t probe, uint64_t anchor, uint32_t task_id);
/* With a `task_id` of 0, the call is given up as untimed. */
void recorder_suspend(uint64_t ticket, const uint64_t *frame, uint32_t task_id);

struct call_end {
    uint32_t task_id; /* if the call has been resumed; otherwise 0 */
    bool has_failed;
    uint32_t failure; /* from recorder_failure, or 0 */
    struct value_source result;
};

void recorder_leave(uint64_t probe, uint64_t ticket, const uint64_t *frame,
                    const struct call_end *end);
/* A number for a type of exception in one probe; 0 if there is no room. */
uint32_t recorder_failure(uint64_t probe, const uint64_t type[2]);
