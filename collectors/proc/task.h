/* A process or a thread, looked at from outside: what /proc says of it, and its memory. */
#pragma once

#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>

struct task_stat {
    char name[64];
    char state; /* 'R', 'S', 'D' and so on */
    bool is_kernel_thread;
    bool has_executed; /* false for a fork that still runs its parent's program */
    bool ended;        /* a zombie with no other thread that runs on */
    pid_t parent_pid;
    int threads;
    uint64_t start_ticks; /* since boot */
    int64_t cpu_ns;       /* in whole clock ticks */
    int64_t resident_bytes;
    uint64_t first_stack_pointer; /* the main thread's, at exec; 0 without permission */
};

struct task_ids VEC_OF(pid_t);

/* These give the process as a whole for a `tid` of 0, and fail if it is gone. */
bool task_stat_read(pid_t pid, pid_t tid, struct task_stat *stat);
/* The start of one of its files, with a NUL after it. Returns the length, which is 0 on failure. */
size_t task_file_read(pid_t pid, pid_t tid, const char *name, char *text, size_t capacity);
/* The kernel's name for it. `name` is "" on failure. */
bool task_name_read(pid_t pid, pid_t tid, char *name, size_t capacity);

/* Turns the `length` bytes of a `cmdline` file into one line, in place. Returns its length. */
size_t task_join_arguments(char *text, size_t length);
/* The first number after `key`, such as "Uid", in the text of a `status` file. */
bool task_status_number(const char *status, const char *key, uint64_t *number);
/* Its id in its own pid namespace, which is the one that it knows itself by. 0 if it is gone. */
pid_t task_inner_id(pid_t pid, pid_t tid);

/* Appends the threads of `pid`, or every process for 0. */
void task_list(pid_t pid, struct task_ids *ids);

/* A thread of `pid` that still has the address space: `pid` itself unless that thread has ended.
 * 0 if there is none. */
pid_t task_live_thread(pid_t pid);
/* Reads the memory of the process that `tid` is in, without stopping it. Returns the bytes read. */
size_t task_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size);

/* The time since boot, in the unit of `start_ticks`. */
uint64_t task_ticks_now(void);
/* To a tick. INT64_MAX if it is gone. */
int64_t task_age_ns(pid_t pid);

/* The CPU time that the calling thread has used. */
int64_t task_own_cpu_ns(void);
