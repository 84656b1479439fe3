/*
 * The overhead guard. The kernel wakes it when probes have cost more than the limit allows (see
 * bpf/budget.bpf.h), and it holds the dearest rows back. Those are then sampled: their probes go in
 * for a turn, which lasts until the kernel wakes the guard again, and stay out until what the turn
 * cost has been made up for. In between, the thread watcher looks out for their long calls.
 *
 * Two kinds of turn alternate. A timing turn is an ordinary stretch of probing, and gives the
 * histogram its sample. A counting turn has entries only, so it slows the program less and tells
 * better how often it calls: see unseen.h.
 */
#pragma once

#include "collectors/overhead/caller_exits.h"
#include "collectors/overhead/unseen.h"

#include <stdbool.h>
#include <stdint.h>

struct guard_handles {
    struct live_rows *live_rows;
    struct probes *probes;
    struct link_closer *closer;
    struct meter *meter; /* which has the limit */
    struct caller_exits *caller_exits;
    struct unseen_estimator *unseen;
    struct callers *callers;
    struct watcher *watcher;
    struct open_calls *open_calls;
    bool can_sample; /* the kernel removes probes quickly; otherwise rows are paused for good */
};

struct guard *guard_create(const struct guard_handles *handles);
void guard_destroy(struct guard *guard);

/* Gives the kernel its limits. Call it before any probe is placed. */
void guard_prepare(struct guard *guard);
/* Answers alarms, and begins and ends turns. Returns when to call it next. */
int64_t guard_attend(struct guard *guard);
/* For probes that have just been added: if they are hot, waits for the alarm and answers it. */
void guard_settle(struct guard *guard);
/* Takes note of the meter's last window. */
void guard_review(struct guard *guard);
/* Ends the present turn early, and waits a moment for its probes to go. */
void guard_rest(struct guard *guard);
