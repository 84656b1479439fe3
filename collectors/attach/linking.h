/*
 * Putting uprobes into processes and taking them out. Each process has a few BPF links, and this
 * keeps the uprobes in them equal to those that the rows want now.
 *
 * A link cannot be changed, so it is replaced. The new one is made before the old one is closed,
 * and while both exist the BPF program ignores the older. So a row that stays loses no call when
 * another is added, removed or sampled.
 */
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
