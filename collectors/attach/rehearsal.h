/*
 * Matching rules can need DWARF that takes seconds to download, inflate or search, and the
 * session's thread also runs the guard. So once probes are live, a match is first rehearsed: that
 * starts the slow work on another thread, and the real match waits until a rehearsal finds it all
 * done.
 */
#pragma once

#include "collectors/attach/probes.h"

/* Whether the rules can be matched against the process's files without waiting. */
bool rehearse_rules(struct probes *probes, const struct process *process);
/* The same for rules that are about to be added, in every process. */
bool rehearse_selection(struct probes *probes, const struct selection *selection);
