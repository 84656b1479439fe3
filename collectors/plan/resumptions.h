/*
 * Sites for a Rust async function whose body has been inlined into a *host*, mostly the function
 * that awaits it. Its object is still in memory, with the byte that holds its state. A resumption
 * starts by loading that byte, unless the host has just made the object, and ends by storing it.
 *
 * The debug information says which instructions are the body's, and hints at where the object is.
 * Every path through the host must bear that out, or the copy gets no sites.
 */
#pragma once

#include "collectors/plan/sites.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/snippet.h"

struct planner;

enum resumption_role {
    RESUMPTION_FIRST,  /* the object is being made here, and its body runs on at once */
    RESUMPTION_STARTS, /* the state tells whether it is the first */
    RESUMPTION_ENDS,   /* the state tells whether it was the last */
    RESUMPTION_LAST,   /* the call is complete, and the compiler has left out saying so */
};

struct resumption_site {
    struct site site; /* its frame is some address that all sites of the copy agree on */
    enum resumption_role role;
    uint32_t copy; /* its index in the request; copies with one object go by the first of them */

    /* At a start, the object is at this register, by its DWARF number, plus `offset`. */
    int base;
    int32_t offset;
    bool has_parameters; /* they are surely in the object by then */
    /* If the object is part of one of the host's arguments: that one's register, and where in it.
     */
    int argument; /* or -1 */
    uint32_t argument_offset;
};

/* Copies of one function, all with the same host and recursion. */
struct resumption_request {
    const struct snippet *copies;
    size_t count;
    const struct coroutine_frame *frame;
    int line; /* of its declaration */
    struct object_hints hints;
};

struct resumption_plan {
    VEC(struct resumption_site) sites; /* for each copy, its ends and then its starts */
    const char **doubts;               /* for each copy: why it is not followed, or NULL; static */
};

void plan_resumptions(struct planner *planner, const struct resumption_request *request,
                      struct resumption_plan *plan);
void resumption_plan_finish(struct resumption_plan *plan);
