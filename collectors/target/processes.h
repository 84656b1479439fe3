/* The target's processes as they are now. attach/following.h adds and retires them. */
#pragma once

#include "collectors/target/target.h"

void processes_init(struct processes *processes);
void processes_finish(struct processes *processes);

/* Adds one whose files and threads are not read yet. `exec_id` is the kernel's for it, or 0 if the
 * kernel does not watch it yet. NULL, with errno set, on failure. */
struct process *processes_add(struct target *target, pid_t pid, uint32_t exec_id);
/* Moves it to `gone`. */
void processes_retire(struct target *target, struct process *process);
void processes_forget_gone(struct processes *processes, int64_t now_ns);

struct process *processes_get(const struct target *target, pid_t pid);
/* Also of one that has just ended. NULL if unknown. */
const struct space *processes_space(const struct target *target, pid_t pid);

/* From now on its CPU time counts towards processes_cpu_ns. */
void process_start_cpu_clock(struct process *process);
/* The CPU time that they have used since they were attached to. */
int64_t processes_cpu_ns(struct target *target);

/* Makes it the one that snapshots describe. */
void processes_set_target(struct target *target, const struct process *process);
/* Reads the name and command line of that one again: servers change them. */
void processes_refresh_target(struct target *target);

/* Notes that a call may have run before its probe was in place. */
void processes_note_missed_calls(struct target *target);
/* Counts a process that should have been probed and is not. */
void processes_count_unfollowed(struct target *target);
