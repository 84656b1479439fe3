/* The target's threads as they start and end, and each one's share of the rows. */
#pragma once

#include "collectors/target/target.h"

struct threads *threads_create(void);
void threads_destroy(struct threads *threads);

/* Takes in the threads that a process has now. */
void threads_add_process(struct target *target, const struct process *process);
void threads_start(struct target *target, const struct process *process, pid_t tid,
                   const char *name, int64_t at_ns);
void threads_end(struct target *target, pid_t tid, const char *name, int64_t at_ns);
void threads_end_process(struct target *target, pid_t pid);
/* The process has a new name. */
void threads_exec(struct target *target, const struct process *process);
/* Compares with /proc, after notices were lost. */
void threads_recheck(struct target *target);

/* Whether this thread, the one that had its id at `at_ns`, is still there. */
bool threads_is_alive(const struct target *target, pid_t pid, pid_t tid, int64_t at_ns);
const char *threads_name(const struct target *target, pid_t tid);
/* Adds calls that the kernel has not seen. */
void threads_add_share(struct target *target, pid_t tid, struct thread_row share);
/* Counts a call that the collectors, not the kernel, have ended. */
void threads_count_call(struct target *target, pid_t tid, uint32_t row_id);

/* Brings their names up to date. */
void threads_refresh(struct target *target);
/* Frees the kernel's room for threads that have ended, if there are many. */
void threads_maintain(struct target *target);
/* The snapshot's open calls must already be there: they count among their threads' calls. */
void threads_collect(struct target *target, struct snapshot *snapshot);
