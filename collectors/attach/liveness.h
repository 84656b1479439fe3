/*
 * Whether a row's probes are live in a process: really in the memory that it runs. They are not if
 * they are withheld, for a debugger (debuggers.h) or because the code is still to be copied
 * (movers.h), or if their breakpoints turn out to be missing (readback.h). Such a row names the
 * cause, and must raise no alarm for that process.
 *
 * linking.h asks before it links a process which uprobes to withhold, and has each process looked
 * at again after that and from time to time.
 */
#pragma once

#include "collectors/attach/probes.h"

struct liveness *liveness_create(void);
void liveness_destroy(struct liveness *liveness);
/* Frees a process's `liveness`, which may be NULL. */
void process_liveness_destroy(struct process_liveness *state);

/* Works out what to withhold from the process now. Call it just before the process is linked. */
void liveness_prepare(struct probes *probes, struct process *process);
bool liveness_withholds(const struct process *process, const struct uprobe *uprobe);
/* Whether some code is withheld because the process may be about to copy it. */
bool liveness_has_hazards(const struct process *process);

/* Readable when liveness_take_news has something to take; -1 if there never will be. */
int liveness_fd(const struct probes *probes);
/* Whether a debugger may just have attached to some process. */
bool liveness_take_news(struct probes *probes);
/* Whether row_is_live may answer otherwise than at the last call. */
bool liveness_take_change(struct probes *probes);
/* Makes a look at the process due now. */
void liveness_hasten(struct process *process);
/* When the process is next to be looked at. */
int64_t liveness_due_ns(const struct process *process);
/* Looks if that is due, and for a debugger also if there is `news`. Returns whether something has
 * changed, so that the process must be linked anew. */
bool liveness_look(struct probes *probes, struct process *process, bool news, int64_t now_ns);
