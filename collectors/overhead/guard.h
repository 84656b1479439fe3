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

#include <stdbool.h>
#include <stdint.h>

struct engine;

struct guard *guard_create(void);
void guard_destroy(struct guard *guard);

/* Gives the kernel its limits. Call it before any probe is placed. */
void guard_prepare(struct engine *engine);
/* Whether the kernel has raised an alarm. Long work should give way to guard_attend then. */
bool guard_is_called(const struct engine *engine);
/* Answers alarms, and begins and ends turns. Returns when to call it next. */
int64_t guard_attend(struct engine *engine);
/* For probes that have just been added: if they are hot, waits for the alarm and answers it. */
void guard_settle(struct engine *engine);
/* Takes note of the meter's last window. */
void guard_review(struct engine *engine);
/* Ends the present turn early, and waits a moment for its probes to go. */
void guard_rest(struct engine *engine);
