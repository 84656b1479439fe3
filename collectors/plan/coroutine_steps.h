/*
 * The sites that join a coroutine's resumptions into calls: those in its own functions, in its
 * inlined copies, and where it is dropped. symbols/coroutines.h has the terms.
 */
#pragma once

#include "collectors/plan/plan.h"
#include "collectors/symbols/coroutines.h"

enum step_kind {
    STEP_CREATE,  /* its object is made, and its body runs on from here */
    STEP_RESUME,  /* its state tells whether this begins a call */
    STEP_SUSPEND, /* its state tells whether this ends a call */
    STEP_RETURN,  /* the call is complete, whatever its state says */
    STEP_FREE,    /* its body frees an object, which may be its own */
    STEP_DROP,
    STEP_OUTER_DROP, /* of the future that awaits it */
};

struct coroutine_step {
    struct site site;
    enum step_kind kind;
    int base; /* the object is at this register, by its DWARF number, plus `offset` */
    int32_t offset;
    const struct snippet *copy; /* NULL unless it is of an inlined copy */
    bool has_parameters;        /* they are in the object */
};

/* What has come of one inlined copy. */
struct copy_outcome {
    const struct snippet *copy;
    const char *doubt; /* why it has no steps, or NULL; static */
};

struct coroutine_steps {
    const struct coroutine *coroutine;
    VEC(struct coroutine_step) all; /* a copy's ends come before its starts */
    VEC(struct copy_outcome) copies;
    const char *doubt;    /* why there are no steps, or NULL */
    uint16_t first_state; /* in which a resumption begins a call */
    bool sees_drops;
};

/* For the coroutine's own functions. */
void coroutine_steps_find(struct coroutine_steps *steps, struct planner *planner,
                          struct image *image, const struct coroutine *coroutine);
/* For the inlined copies of a Rust async function, which coroutine_of_copies knows. */
void coroutine_steps_find_inlined(struct coroutine_steps *steps, struct planner *planner,
                                  struct image *image, struct snippets *copies);
void coroutine_steps_finish(struct coroutine_steps *steps);
const char *step_kind_name(enum step_kind kind);
