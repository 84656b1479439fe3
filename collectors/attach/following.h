/* Keeps the target's processes probed as they fork, exec, lose threads and end. */
#pragma once

#include "collectors/attach/probes.h"

/* Adds a process that the user named, and makes rows for what it has. The caller links it. */
bool following_add_target(struct probes *probes, pid_t pid, struct error *error);
/* Likewise for the descendants that exist now. The kernel tells of later ones. */
void following_add_descendants(struct probes *probes);
/* Removes the process's probes for good. */
void following_detach(struct probes *probes, struct process *process);

/* Takes the kernel's notice of a fork, an exec, or a thread's start or end. */
void following_on_notice(struct probes *probes, const struct pd_notice *notice);
/* Retires the processes that have ended. */
void following_on_exits(struct probes *probes);
/* Does what has come due, and returns when to call it next. */
int64_t following_maintain(struct probes *probes, int64_t now_ns);
