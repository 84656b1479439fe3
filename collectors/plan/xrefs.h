/* Facts about the code around a function: what it calls, and who else can get into it. */
#pragma once

#include "base/table.h"
#include "collectors/arch/isa.h"
#include "collectors/plan/sites.h"
#include "collectors/symbols/image.h"

struct xrefs {
    struct code code;
    struct table targets; /* address -> struct call_target */
    bool avoids_calls;
    bool scanned;
    uint64_t first, limit; /* the code that `jumped_to` covers */
    uint8_t *jumped_to;    /* a bit for each byte; NULL if the code is too large or unreadable */
};

/* Where a call or a jump out of a function goes. */
struct call_target {
    struct callee callee; /* all 0 if it is unknown */
    bool never_returns;
    bool stack_check_failure;
};

void xrefs_finish(struct xrefs *xrefs);

/* For a call or a jump, direct or not. */
struct call_target xrefs_target(struct xrefs *xrefs, const struct instruction *instruction);
/* For code that starts at `address`: a short look finds no way for it to return. */
bool xrefs_cannot_return(const struct xrefs *xrefs, uint64_t address);
/* Whether the region is only jumped to, with another function's frame in place. */
bool xrefs_is_fragment(const struct xrefs *xrefs, const struct region *region);
/* False only if no direct jump or call from outside `home` goes to `address`. */
bool xrefs_may_be_entered(struct xrefs *xrefs, const struct region *home, uint64_t address);
