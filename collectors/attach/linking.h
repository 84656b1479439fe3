/* Keeping each process's links equal to the uprobes that are wanted. */
#pragma once

#include "collectors/target/processes.h"

/* Brings one process up to date. With `renew`, all of its links are replaced. */
bool linking_update(struct engine *engine, struct process *process, bool renew,
                    struct error *error);
void linking_drop(struct engine *engine, struct process *process);

/*
 * Acts on changes to rows: stops those that are no longer `placed`, updates every process, and
 * then starts those that are. Other rows count on, exactly.
 */
bool linking_apply(struct engine *engine, struct error *error);
/* Looks at the processes that are due (see liveness.h), and acts on what has changed. Returns when
 * to call it next. */
int64_t linking_review(struct engine *engine);
/* For a change that nobody has asked for: a failure becomes a note on the snapshots. */
void linking_apply_or_note(struct engine *engine);
