/*
 * A profile: what a number of stacks say about the functions on them, and which matter most. Give
 * its listener to a watch, call cpu_profile_conclude, and then read the scores.
 */
#pragma once

#include "collectors/survey/waits.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_HELD_UP, /* blocked in the middle of work */
    ACTIVITY_UNSURE,  /* blocked, with no sign of work: most often a timer's or a pool's thread */
    ACTIVITY_IDLE,    /* waiting for work */
    ACTIVITY_COUNT,
};

/* A function that was on some stack, in any of the processes. */
struct survey_finding {
    struct image *image;         /* NULL for a managed method */
    struct code_name method;     /* the name of that one */
    const struct symbol *symbol; /* NULL if it has no name */
    uint64_t address;            /* in that file */
    bool in_executable, can_probe;
    bool is_runtime, is_lock, awaits_condition; /* see traits.h */
    bool is_root;        /* `main`, a thread's start routine, or what calls them */
    bool is_constant;    /* a thread was always inside it while doing different things: a loop */
    bool comes_and_goes; /* a thread was seen both inside and outside of it */
    bool has_returned;   /* a thread that it had started came to an end */
    int64_t self_samples, total_samples;
    uint32_t blocked_threads, blocked_this_round;
    double direct[ACTIVITY_COUNT], indirect[ACTIVITY_COUNT]; /* credit for stacks */
    int64_t ns[ACTIVITY_COUNT];                              /* that threads spent inside it */
    uint64_t last_visit;
};

struct findings VEC_OF(struct survey_finding *);

/* Zeroed is ready. */
struct cpu_profile {
    struct table findings, by_pc; /* by image and address */
    struct code_namer namer;      /* optional */
    struct table threads;
    struct wait_reader waits;
    struct findings stack;
    uint64_t visits;
    int64_t samples, rounds;
    int64_t generated_samples; /* those in JIT-compiled code */
};

struct watch_listener cpu_profile_listener(struct cpu_profile *cpu_profile);
/* Judges what only all of the stacks together can tell. */
void cpu_profile_conclude(struct cpu_profile *cpu_profile);
void cpu_profile_finish(struct cpu_profile *cpu_profile);

/* The function that starts at `address`; NULL if no stack had it. */
const struct survey_finding *cpu_profile_finding(const struct cpu_profile *cpu_profile,
                                                 const struct image *image, uint64_t address);
/* Whether a probe on it would largely time waits for work. */
bool survey_finding_is_idle(const struct survey_finding *finding);
/* Higher for a function whose probe would explain more of where the time goes. */
double cpu_profile_score(const struct cpu_profile *cpu_profile,
                         const struct survey_finding *finding);
