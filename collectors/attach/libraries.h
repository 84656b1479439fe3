/*
 * Keeping up with the files that a process maps. They are found by looking in /proc, since a probe
 * on the loader's own hook would collide with a debugger's breakpoint there.
 */
#pragma once

#include "collectors/target/processes.h"

/* Reads the process's address space and makes rows for what the rules find in it. */
bool libraries_read(struct engine *engine, struct process *process, struct error *error);
/* Like libraries_read, for a session that is under way: new rows are placed, failures noted. */
void libraries_catch_up(struct engine *engine, struct process *process);
void libraries_inherit(struct process *child, const struct process *parent);

/* Catches up if the process's code has changed, and sets when to look again. */
void libraries_look(struct engine *engine, struct process *process, int64_t now_ns);

/* Stops probing files that no process has any more, unless they were named by path. */
void libraries_retire_unused(struct engine *engine);
