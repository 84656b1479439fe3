/*
 * Seeing returns from the caller's side. A plan's exits are exact, but can be dear: a `ret` must be
 * single-stepped, and the exits of a function that is jumped to fire for all of its other callers
 * too. A hot row for which that shows gets a probe after each call to it instead. Its counts stay
 * exact; calls from a new caller are untimed if they end before that caller has its probe.
 */
#pragma once

#include "bpf/shared.h"

#include <stdbool.h>
#include <stdint.h>

struct engine;

/* A caller that has just got its probe, and may have a call open that can still be timed. */
struct new_caller {
    uint64_t return_address;
    uint32_t row_id;
    int64_t covered_ns, next_look_ns;
};

/* Judges the meter's last charge. */
void caller_exits_review(struct engine *engine);
/* The same, for a guard that would otherwise have to sample. Returns whether any row has changed.
 */
bool caller_exits_review_now(struct engine *engine);
/* Gives a new caller its probe, or else its callee its planned exits back. */
void caller_exits_on_caller(struct engine *engine, const struct pd_notice *notice);
/* Gives every row its planned exits back, for a target whose addresses mean something new. */
void caller_exits_start_over(struct engine *engine);
/* Looks again for open calls from callers that have just got their probes. Returns when to call it
 * next. */
int64_t caller_exits_follow_up(struct engine *engine, int64_t now_ns);
