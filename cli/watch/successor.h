/*
 * Finds the process that takes the place of one that was restarted: the same program, started by
 * the same user with the same arguments, at about the time that the old one ended or later.
 */
#pragma once

#include "cli/common/notifier.h"
#include "cli/process/census.h"

/* The line of one target: the process, then its successor, and so on. */
struct lineage {
    struct arena *arena;
    struct process_facts holder; /* as last seen */
    const char *first_command;   /* before the holder wrote a title over it, if we saw that */
    uint64_t since_ticks;        /* when we took it up: what ran before then is no successor */
    uint64_t ended_ticks;        /* 0 while it lives */
    bool is_successor;
    pid_t last_near_miss;
};

struct successors {
    VEC(struct lineage) lineages;
    int64_t next_look_ns;
};

/* Zeroed is empty. */
void successors_watch(struct successors *successors, pid_t pid);
void successors_finish(struct successors *successors);
/* A successor that has just been found, or 0. Call it again at `next_look_ns`. */
pid_t successors_look(struct successors *successors, struct notifier *notifier);

/* Whether two command lines of one program are those of the same service. */
bool successor_titles_agree(const struct process_facts *old, const struct process_facts *candidate);
