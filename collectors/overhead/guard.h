/*
 * The overhead guard keeps the cost of the probes under --max-overhead.
 *
 * The BPF program adds up what the probes cost each thread, and raises an alarm when that passes
 * the limit (bpf/budget.bpf.h). The guard then *holds back* the most expensive rows, which relief.h
 * picks. Those rows are sampled: their probes go in for a short *turn*, and then stay out for a
 * *rest* that is long enough to bring the average cost under the limit (turns.h). While the probes
 * are out, the thread watcher finds long and stuck calls (watcher/watcher.h).
 *
 * Two kinds of turn alternate. In a timing turn all of a row's probes are in, and the calls go to
 * the histogram. In a counting turn only the entries are probed. That slows the program less, so it
 * shows the true call rate better (unseen.h).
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
