/* What /proc says about a process or a thread. */
#pragma once

#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>

struct task_stat {
    char name[64];
    char state; /* 'R', 'S', 'D' and so on */
    bool is_kernel_thread;
    pid_t parent_pid;
    int threads;
    int64_t cpu_ns; /* in whole clock ticks */
    int64_t resident_bytes;
    uint64_t first_stack_pointer; /* the main thread's, at exec; 0 without permission */
};

struct task_ids VEC_OF(pid_t);

/* These give the process as a whole for a `tid` of 0, and fail if it is gone. */
bool task_stat_read(pid_t pid, pid_t tid, struct task_stat *stat);
/* The start of one of its files, with a NUL after it. Returns the length, which is 0 on failure. */
size_t task_file_read(pid_t pid, pid_t tid, const char *name, char *text, size_t capacity);

/* Appends the threads of `pid`, or every process for 0. */
void task_list(pid_t pid, struct task_ids *ids);
