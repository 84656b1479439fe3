/*
 * The target: the processes that a session probes, and the means of looking at them. processes.h,
 * threads.h and stops.h keep its parts up to date.
 */
#pragma once

#include "base/table.h"
#include "collectors/maps/maps.h"
#include "collectors/stacks/inspect.h"
#include "collectors/target/journal.h"

#include <time.h>

struct process {
    pid_t pid;
    pid_t anchor_tid; /* a live thread: the main one if possible */
    uint32_t
        exec_id; /* names its address space: the BPF side gives a new one at each fork and exec */
    int pidfd;
    char name[16];
    struct space *space;    /* its files; NULL if they could not be read */
    int64_t image_since_ns; /* when it last executed a program; 0 if before attach */
    bool is_forked;         /* since attach, and it still runs its parent's program */
    int64_t gone_ns;

    clockid_t cpu_clock;
    int64_t cpu_seen_ns;

    struct table absent_rows;      /* the id of each row whose probes are not in it, to the cause */
    bool stacks_searched;          /* for calls that began before its probes were in */
    struct attachment *attachment; /* attach/ owns it; NULL once the process has gone */
};

struct processes {
    VEC(struct process *) all;
    VEC(struct process *) gone; /* kept a moment, for records that are still on their way */
    struct table by_pid;
    int exits_fd; /* readable when a process has ended */
    int64_t cpu_ns;
    bool first_calls_missed;

    /* The one that the user named. */
    pid_t pid;
    char name[16], command[4096];
    const char *executable;
};

struct target {
    struct maps *maps;   /* not owned */
    struct arena *arena; /* names and frames, which every snapshot keeps */
    struct journal journal;
    int64_t started_ns;     /* when counting began, on the monotonic clock */
    int64_t wall_offset_ns; /* the wall clock less the monotonic one */

    struct processes processes;
    struct threads *threads;
    struct stops *stops;

    struct image_cache *images;
    struct table copies; /* see rows/copies.h */
    struct unwinder *unwinder;
    struct inspector *inspector;
};
