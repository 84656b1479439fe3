/*
 * The overhead guard. When probes cost more than the limit, the dearest rows are sampled: in each
 * turn their probes stay in place until they have used up what the limit leaves for them.
 */
#pragma once

#include <stdint.h>

struct engine;

struct guard *guard_create(void);
void guard_destroy(struct guard *guard);

/* Judges the meter's last window. */
void guard_review(struct engine *engine);
/* Switches sampled rows on and off. Returns when to call it next. */
int64_t guard_sample(struct engine *engine, int64_t now_ns);
/* Ends the present turn early, and waits a moment for its probes to go. */
void guard_rest(struct engine *engine);
