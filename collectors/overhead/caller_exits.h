/*
 * Moving a hot function's exit probes to its callers.
 *
 * Say parse() ends in `ret`, which the kernel must single-step, at several times the cost of other
 * hits. The instruction after `call parse` is often one that it can emulate, and a probe there sees
 * the same return. The move also pays if parse() ends in a jump to a function that others call much
 * more.
 *
 * The count stays exact, since the entry is still probed. The kernel tells of each caller that has
 * no probe yet, and calls from there are untimed until it has. exit_choice.h decides; this carries
 * it out.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/overhead/cover.h"
#include "collectors/overhead/meter.h"

#include <stdbool.h>
#include <stdint.h>

struct caller_exits_handles {
    struct live_rows *live_rows;
    struct probes *probes;
    struct meter *meter;
    struct cover *cover;
    struct callers *callers;
    struct open_calls *open_calls;
    bool is_allowed; /* by the options, and by a kernel that removes probes quickly */
};

struct caller_exits *caller_exits_create(const struct caller_exits_handles *handles);
void caller_exits_destroy(struct caller_exits *exits);

/* Judges the meter's last charge. */
void caller_exits_review(struct caller_exits *exits);
/* The same, for a guard that would otherwise have to sample. Returns whether any row has changed.
 */
bool caller_exits_review_now(struct caller_exits *exits);
/* Gives a new caller its probe, or else its callee its planned exits back. */
void caller_exits_on_caller(struct caller_exits *exits, const struct pd_notice *notice);
/* Gives the row its planned exits back, for good, if they have moved to its callers. */
void caller_exits_restore(struct caller_exits *exits, struct live_row *row);
/* Gives every row its planned exits back, for a target whose addresses mean something new. */
void caller_exits_start_over(struct caller_exits *exits);
/* Looks again for open calls from callers that have just got their probes. Returns when to call it
 * next. */
int64_t caller_exits_follow_up(struct caller_exits *exits, int64_t now_ns);
