/* Adding a call that has ended to all that it counts in. */
#pragma once

#include "agent/recording.h"

#include <stdbool.h>
#include <stddef.h>

/* Where the calling thread is, for a copy of its stack. */
struct thread_place {
    uint32_t lane;         /* RECORDING_LANES if it has none */
    const uint64_t *frame; /* a frame pointer: the caller's, and then the return address */
    uint64_t stack_top;    /* 0 if `frame` is not on a known stack */
};

static inline struct recorded_row *row_at(struct recording *recording, uint32_t row)
{
    return &recording->rows[row % RECORDING_ROWS];
}

/* NULL if the row has no fields. */
static inline const struct recorded_capture *capture_of(struct recording *recording, uint32_t row)
{
    uint32_t capture = row_at(recording, row)->capture % RECORDING_CAPTURES;
    return capture ? &recording->captures[capture] : NULL;
}

/* The path that goes on from `parent` to `row`. */
uint32_t tally_node(struct recording *recording, uint32_t parent, uint32_t row);
/* The index for a call's `failure`. */
uint32_t tally_failure(struct recording *recording, uint32_t row, const uint64_t type[2]);

/* For a call that has its `duration_ns`. */
void tally_call(struct recording *recording, struct recorded_call *call,
                const struct thread_place *place);
/* For a span that has just reached a later point. */
void tally_step(struct recording *recording, const struct recorded_call *span, bool is_timed);
/* For one whose end will not be seen. */
void tally_untimed(struct recording *recording, const struct recorded_call *call);
/* Copies as much as `from` uses, but for its start time, which publishes the copy. */
void call_copy(struct recorded_call *to, const struct recorded_call *from);

/* A call keeps the few that have taken longest inside it. */
static inline void inner_add(struct recorded_call *call, struct recorded_inner added)
{
    struct recorded_inner *least = call->inner;
    for (size_t i = 0; i < RECORDING_INNER; i++) {
        struct recorded_inner *inner = &call->inner[i];
        if (i >= call->inner_count) {
            call->inner_count++;
            *inner = added;
            return;
        }
        if (inner->row == added.row) {
            inner->calls += added.calls;
            inner->total_ns += added.total_ns;
            return;
        }
        least = inner->total_ns < least->total_ns ? inner : least;
    }
    if (added.total_ns > least->total_ns)
        *least = added;
}

static inline void children_hand_on(const struct recorded_call *from, struct recorded_call *to)
{
    to->child_ns += from->child_ns;
    for (size_t i = 0; i < from->inner_count && i < RECORDING_INNER; i++)
        inner_add(to, from->inner[i]);
}
