/*
 * Plans the probes for snippets: the inlined copies of a function, or the code of a line, in one
 * host. A snippet has no first instruction and no `ret`, so the plan comes from the host's control
 * flow:
 *
 *  1. snippet_markers.c, or else snippet_entries.c, finds the edges by which a pass begins.
 *     snippet_doors.c corrects those, and snippet_doubts.c looks for passes that they miss.
 *  2. snippet_region.c follows each pass, and judges whether its time would be honest.
 *  3. snippet_sites.c and snippet_exits.c put sites on the edges in and out, where a probe is safe.
 *
 * A call of an inlined copy has its host's frame.
 */
#pragma once

#include "collectors/plan/sites.h"
#include "collectors/symbols/snippet.h"

struct planner;

struct snippet_request {
    const struct snippet *snippets; /* of one host, and no one of them inside another */
    size_t count;
    bool is_line;
    bool count_only;
    bool plain; /* entries stay as early as they can, where the arguments are still known */
};

enum snippet_verdict {
    SNIPPET_ABSENT,  /* none of its code is left, or can be reached */
    SNIPPET_LOST,    /* some or all of its passes cannot be seen by a safe probe */
    SNIPPET_COUNTED, /* as asked */
    SNIPPET_MIXED,   /* counted only: its time would not be its own */
    SNIPPET_UNTIMED, /* counted only: its frame or its exits cannot be followed */
    SNIPPET_TIMED,
};

/* Why its count may be wrong. All but the last two can only make it too low. */
enum snippet_doubt {
    DOUBT_THREADED,  /* some paths go past its beginning */
    DOUBT_MERGED,    /* some of its code also serves another part of the source */
    DOUBT_UNROLLED,  /* one run of its code may do for several rounds of a loop */
    DOUBT_REMOVABLE, /* it only computes, and so need not run wherever the source has it */
    DOUBT_MOVABLE, /* the same without markers, so that it may also run where the source has not */
    DOUBT_GUESSED, /* a place where it begins is a guess */
    DOUBT_COUNT,
};

struct snippet_outcome {
    enum snippet_verdict verdict;
    unsigned doubts; /* a bit for each */
};

struct snippet_site {
    struct site site; /* a SITE_LEAVE is a tail jump, to `tail` or through its import slot */
    uint32_t snippet; /* of an entry or a lap */
    bool is_early;    /* an exit that acts before any entry at its address */
    bool abandons;    /* an exit by an exception that the host catches */
    uint64_t tail;
    struct arrival arrival; /* of an entry */
};

struct snippet_plan {
    struct snippet_outcome *outcomes; /* one for each snippet */
    VEC(struct snippet_site) sites;
    VEC(struct range) region; /* the instructions that a timed pass can be at */
    bool on_fiber;
    bool shares_exits; /* code that is in no pass also gets to some of them */
};

/* Always gives a plan, if only one without sites. */
void plan_snippets(struct planner *planner, const struct snippet_request *request,
                   struct snippet_plan *plan);
/* Like plan_callees, for the copies of one function. A callee may come more than once. */
size_t plan_snippet_callees(struct planner *planner, const struct snippets *snippets,
                            struct callees *callees);
void snippet_plan_finish(struct snippet_plan *plan);
