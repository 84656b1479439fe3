/* Looking around before choosing probes. These share no state, so any thread may call them. */
#pragma once

#include "snapshot/catalog.h"

#include <sys/types.h>

/* The processes to look at. Any of them but the last one alive may have ended. */
struct survey_scope {
    const pid_t *pids; /* the one that the user named first */
    size_t pid_count;
    bool children; /* their descendants too, also those that are born meanwhile */
};

/* Every function and event of those processes, ranked by `sample_ns` of CPU sampling (0 skips that)
 * and by where their threads are blocked. At most 64 threads are sampled at a time, and those that
 * live for less than a few milliseconds are missed. Release it through its arena. */
const struct catalog *survey_functions(const struct survey_scope *scope, int64_t sample_ns,
                                       struct error *error);

/* A function that is worth a probe because of its caller. */
struct chosen_callee {
    dev_t device; /* this and `inode` name its file, as in struct module */
    ino_t inode;
    uint64_t address;
    const char *symbol; /* the name by which it is imported, or NULL */
};

struct callee_choice {
    struct arena *arena;
    LIST(struct chosen_callee) callees; /* none of them is probed yet; there may be none */
    const char *account;                /* for the user: what was chosen, and on what grounds */
};

/* Chooses among the callees of `row`, a function of `snapshot`: by `sample_ns` of sampling, by the
 * row's slowest calls, and by its code if those show too little. Release it through its arena. */
const struct callee_choice *survey_callees(const struct survey_scope *scope,
                                           const struct snapshot *snapshot, const struct row *row,
                                           int64_t sample_ns, struct error *error);

/* Takes about a fifth of a second, to see who uses the CPU. Release it through its arena. */
const struct process_list *survey_processes(struct error *error);
