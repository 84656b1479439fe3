/* Keeping each process's links equal to the uprobes that are wanted. */
#pragma once

#include "collectors/attach/probes.h"

/* Brings one process up to date. With `renew`, all of its links are replaced. */
bool linking_update(struct probes *probes, struct process *process, bool renew,
                    struct error *error);
void linking_drop(struct probes *probes, struct process *process);

/*
 * Acts on changes to rows: stops those that are no longer `placed`, updates every process, and
 * then starts those that are. Other rows count on, exactly.
 */
bool linking_apply(struct probes *probes, struct error *error);
/* Looks at the processes that are due (see liveness.h), and acts on what has changed. Returns when
 * to call it next. */
int64_t linking_review(struct probes *probes);
/* For a change that nobody has asked for: a failure becomes a note on the snapshots. */
void linking_apply_or_note(struct probes *probes);
