/*
 * Turns the BPF program's record of one slow call or event into the snapshot's types, with its
 * fields decoded and its stack unwound and named.
 */
#pragma once

#include "collectors/why/explainer.h"
#include "snapshot/log_row.h"

#define TIME_USE_UNKNOWN \
    ((struct time_use){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

const struct slow_call *record_decode_call(struct live_rows *live_rows, struct explainer *explainer,
                                           struct arena *arena, const struct live_row *live,
                                           const struct pd_evidence *sent);
const struct event_sample *record_decode_event(struct live_rows *live_rows, struct arena *arena,
                                               const struct live_row *live,
                                               const struct pd_evidence *sent);
/* Makes a stack start with the row's own function, also if that has jumped to another. */
void stack_name_innermost(struct arena *arena, const struct live_row *live, struct stack *stack);

/* Names the first `count` of `frames`, of which the first is where the thread is. */
struct stack stack_of_frames(struct live_rows *live_rows, struct arena *arena,
                             const struct space *space, const struct raw_frame *frames,
                             size_t count);
/* Where such a stack has the function of the index-th raw frame, after those inlined into it. */
size_t stack_index_of(const struct stack *stack, size_t index);
