/* Who a process is, by /proc: enough to find one by name and to tell its relatives. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>

struct process_facts {
    pid_t pid, parent;
    uid_t uid;
    uint64_t start_ticks;   /* since boot; with the pid, it names a process for good */
    uint64_t stack_address; /* where its first stack starts; 0 if unknown */
    bool ended;             /* a zombie */
    bool has_executed;      /* false for a fork that still runs its parent's program */
    const char *name;       /* the kernel's short name */
    const char *executable; /* the path that it was started from; "" if unknown */
    const char *program;    /* its first argument; "" for a kernel thread */
    const char *command;    /* all arguments, joined by spaces */
};

struct census {
    struct arena *arena;
    VEC(struct process_facts) all; /* by ascending pid */
};

/* `id` is a pid, or the id of any thread of the process. False if there is no such process. */
bool process_describe(struct process_facts *process, pid_t id, struct arena *arena);

/* Every live process except perfdash itself and the sudo that started it. */
void census_take(struct census *census);
void census_finish(struct census *census);
/* The nearest ancestor of `process` for which `accept` holds, or NULL. */
const struct process_facts *
census_find_ancestor(const struct census *census, const struct process_facts *process,
                     bool (*accept)(const struct process_facts *, const void *),
                     const void *context);
