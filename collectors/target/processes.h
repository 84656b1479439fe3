/* The target's processes as they are now. following.h keeps the set up to date. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "bpf/shared.h"
#include "collectors/symbols/space.h"

#include <time.h>

struct engine;

struct placed_link {
    struct link *link, *anchor;
    VEC(struct uprobe *) uprobes;
};

struct process {
    pid_t pid;
    pid_t anchor_tid; /* a live thread: the main one if possible */
    uint32_t exec_id;
    int pidfd;
    char name[16];
    struct space *space; /* NULL if it could not be read */
    VEC(struct placed_link) links;
    uint32_t last_serial;
    int64_t renew_at_ns; /* when its links are to be replaced; 0 for never */
    int64_t renewed_ns;
    struct process_liveness *liveness; /* NULL until it is first linked */

    clockid_t cpu_clock;
    int64_t cpu_seen_ns;

    /* For noticing libraries. */
    int64_t image_since_ns, next_look_ns, next_read_ns;
    uint64_t code_size;

    bool stacks_searched; /* for calls that began before it was probed */
    bool is_forked;       /* since attach, and it still runs its parent's program */
    int64_t gone_ns;
};

struct processes {
    VEC(struct process *) all;
    VEC(struct process *) gone; /* kept a moment, for records that are still on their way */
    struct table by_pid;
    int exits_fd; /* readable when a process has ended */
    int64_t cpu_ns;
    uint64_t lost_notices_seen;
    bool first_calls_missed;

    /* The one that the user named. */
    pid_t pid;
    char name[16], command[4096];
    const char *executable;
};

void processes_init(struct processes *processes);
void processes_release(struct engine *engine);

/* Adds a process that the user named. The caller links it. */
bool processes_add_target(struct engine *engine, pid_t pid, struct error *error);
/* Adds the descendants that exist now, likewise. */
void processes_add_descendants(struct engine *engine);
/* Adds one whose files and threads are not read yet. `exec id` is the kernel's for it, or 0 if the
 * kernel does not watch it yet. NULL, with errno set, on failure. */
struct process *processes_add(struct engine *engine, pid_t pid, uint32_t exec_id);
/* Drops its links and moves it to `gone`. */
void processes_retire(struct engine *engine, struct process *process);
void processes_forget_gone(struct processes *processes, int64_t now_ns);

struct process *processes_get(const struct engine *engine, pid_t pid);
/* Also of one that has just ended. NULL if unknown. */
const struct space *processes_space(const struct engine *engine, pid_t pid);

/* The CPU time that they have used since they were attached to. */
int64_t processes_cpu_ns(struct engine *engine);

/* Makes it the one that snapshots describe. */
void processes_set_target(struct engine *engine, const struct process *process);
/* Reads the name and command line of that one again: servers change them. */
void processes_refresh_target(struct engine *engine);

/* Notes that a call may have run before its probe was in place. */
void processes_note_missed_calls(struct engine *engine);
/* The same for code that `pid` has just got, unless `run` holds it until that has its probes. */
void processes_note_new_code(struct engine *engine, pid_t pid, bool in_library);
/* Counts a process that should have been probed and is not. */
void processes_count_unfollowed(struct engine *engine);
