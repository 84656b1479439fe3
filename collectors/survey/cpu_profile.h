/* A profile: what a number of stacks say about the functions on them, and which matter most. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "collectors/stacks/unwind.h"

enum sighting {
    SEEN_RUNNING,
    SEEN_WAITING, /* blocked, in a thread that does run now and then */
    SEEN_IDLE,    /* blocked, in a thread that has not run or is waiting for work */
    SIGHTING_KINDS,
};

/* A function that was on some stack. */
struct survey_finding {
    const struct module *module;
    const struct symbol *symbol; /* NULL if it has no name */
    uint64_t address;            /* in the module's file */
    bool can_probe, awaits_work, awaits_lock;
    bool is_runtime;   /* of the C library or a language's runtime, not of the program */
    bool is_root;      /* `main`, a thread's start routine, or what calls them */
    bool is_constant;  /* a thread was always inside it while doing different things: a loop */
    bool has_returned; /* a thread that it had started came to an end */
    int64_t self_samples, total_samples;
    uint32_t blocked_threads, blocked_this_round;
    double direct[SIGHTING_KINDS], indirect[SIGHTING_KINDS]; /* credit for stacks */
    uint64_t last_stack;
};

struct findings VEC_OF(struct survey_finding *);

/* The frames that all of one thread's stacks share, outermost first. Zeroed is ready. */
struct thread_trunk {
    struct findings shared;
    int stacks;
    bool varied, has_ended;
};

/* Set `space` and `unwinder`, and zero the rest. */
struct cpu_profile {
    const struct space *space;
    struct unwinder *unwinder;
    struct table findings; /* by their first address in the process */
    struct table by_pc;
    struct findings stack;
    uint64_t stacks;
    int64_t samples, rounds;
};

void cpu_profile_finish(struct cpu_profile *cpu_profile);

void cpu_profile_add(struct cpu_profile *cpu_profile, struct thread_trunk *trunk,
                     enum sighting sighting, const struct raw_frame *frames, size_t count,
                     bool complete);
/* Ends one look at all of the blocked threads. */
void cpu_profile_end_round(struct cpu_profile *cpu_profile);
/* Draws the conclusions from a thread's trunk, and frees it. */
void cpu_profile_end_thread(struct thread_trunk *trunk);

/* Higher for a function whose probe would explain more of where the time goes. */
double cpu_profile_score(const struct cpu_profile *cpu_profile,
                         const struct survey_finding *finding);

bool symbol_can_be_probed(const struct symbol *symbol);
