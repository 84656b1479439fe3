/*
 * Keeping up with the files that a process maps. They are found by looking in /proc, since a probe
 * on the loader's own hook would collide with a debugger's breakpoint there.
 */
#pragma once

#include "collectors/attach/probes.h"

/* Reads the process's address space and makes rows for what the rules find in it. */
bool libraries_read(struct probes *probes, struct process *process, struct error *error);
/* Like libraries_read, for a session that is under way: new rows are placed, failures noted. */
void libraries_catch_up(struct probes *probes, struct process *process);
/* Notes that calls may have been missed in code that `pid` has just got, unless `run` holds the
 * process until that has its probes. */
void libraries_note_new_code(struct probes *probes, pid_t pid, bool in_library);
/* Gives a forked child its parent's files. */
void libraries_inherit(struct process *child, const struct process *parent);

/* Catches up if the process's code has changed, and sets when to look again. */
void libraries_look(struct probes *probes, struct process *process, int64_t now_ns);

/* Stops probing files that no process has any more, unless they were named by path. */
void libraries_retire_unused(struct probes *probes);
