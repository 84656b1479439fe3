/* What there is to choose from, for the pickers. Immutable, like a snapshot. */
#pragma once

#include "snapshot/snapshot.h"

struct catalog_entry {
    const char *name;   /* demangled; "provider:name" for an event */
    const char *module; /* its file name */
    uint64_t address;   /* as in the module's file; 0 for an event */
    const char *symbol; /* as in the file, if other functions share `name`; otherwise NULL */
    bool needs_address; /* no name tells it from every other function of its module */
    bool is_event;
    const char *prefix; /* of the PROBE of a runtime's "event" or "counter"; otherwise NULL */
    const char *detail; /* what such a one measures; or NULL */
    bool is_go;
    bool is_idle;             /* threads wait below it for work, so its time says little */
    float self_share;         /* of the CPU samples, those inside the function itself */
    float total_share;        /* those with it anywhere on the stack */
    uint32_t blocked_threads; /* threads that are waiting somewhere below it */
};

/* The functions and events of a process and its relatives, the most promising first. */
struct catalog {
    struct arena *arena;
    int pid;
    const char *process;
    int64_t samples;
    LIST(struct catalog_entry) entries;
    size_t other_processes;
    bool is_go;                     /* the program that does the work is written in Go */
    LIST(const char *) blind_spots; /* each says what is missing here, and what to do about it */
};

struct process_entry {
    int pid, parent_pid, threads;
    const char *name, *user, *command;
    double cpu_share; /* of one CPU, lately */
    int64_t resident_bytes;
};

/* The processes that could be attached to, the busiest first. */
struct process_list {
    struct arena *arena;
    LIST(struct process_entry) entries;
};

/* The PROBE that names just this entry. The caller frees it. */
char *catalog_entry_probe(const struct catalog_entry *entry);
