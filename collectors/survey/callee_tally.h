/*
 * How one function's time is shared among its callees. A callee is the function whose frame is next
 * to the caller's on a stack, so calls through pointers count like any other. There are three
 * sources: samples, the explanations of slow calls, and the caller's code.
 */
#pragma once

#include "collectors/survey/watch.h"

struct tallied_callee {
    struct module module; /* in one of the processes */
    uint64_t address;
    const struct symbol *symbol; /* NULL if it has no name */
    const char *import_name;     /* by which the caller's code names it, or NULL */
    bool is_in_code;             /* the caller's code calls it or jumps to it */
    bool ends_call;              /* tail jumps lead to it, so the caller's frame is gone by then */
    int64_t sightings, ns;       /* in the samples */
    double slow_share;           /* the most that it took of one slow call */
    int64_t slow_ns;             /* of the slow call at hand */
    uint64_t last_stack;
};

/* A stack's function. Its `module` is NULL if it is unknown, or stands for missing frames. */
struct code_place {
    const struct module *module;
    uint64_t address;
};

struct callee_tally {
    struct snippets *copies; /* the caller's inlined ones, or NULL */
    const struct family *family;
    struct image *image; /* this and `address` are the caller's */
    uint64_t address;
    size_t pointer_calls; /* in its code */

    VEC(struct tallied_callee *) callees;
    int64_t sightings, ns; /* of the samples that had the caller's frame */
    int64_t own_ns;        /* of those, the ones without a callee */

    struct table by_address;
    struct table owners; /* of fragments: the address of the function that each is a part of */
    VEC(struct code_place) stack;
    uint64_t stacks;
};

/* Finds the row's function among the family's files, and reads its code. Finish the tally also
 * after a failure. */
bool callee_tally_init(struct callee_tally *tally, const struct family *family,
                       const struct row *row, struct error *error);
void callee_tally_finish(struct callee_tally *tally);

struct watch_listener callee_tally_listener(struct callee_tally *tally);
void callee_tally_add_slow_call(struct callee_tally *tally, const struct slow_call *call);
