/*
 * The inlined copies that rows have taken in. A copy has no return address, so the kernel gives the
 * number of its body where a call's caller would be: see pd_caller_of.
 */
#pragma once

#include "collectors/rows/live_row.h"
#include "collectors/symbols/snippet.h"

struct live_copy {
    struct image *image;
    const struct snippet *snippet;
    struct frame caller;
    uint16_t key;               /* as `copy` in struct pd_action */
    uint32_t group_body;        /* its tail jumps are known under this body */
    const struct range *region; /* where a timed call of it can be */
    size_t region_count;
};

/* Finds or makes the copy, and gives its body, which has PD_INLINED_BODY. */
struct live_copy *copy_get(struct live_rows *live_rows, struct image *image,
                           const struct snippet *snippet, uint32_t *body);
/* The copy with this body, or that a caller from the kernel stands for; otherwise NULL. */
const struct live_copy *copy_of_body(const struct target *target, uint32_t body);
const struct live_copy *copy_of_caller(const struct target *target, uint64_t caller);
bool copy_holds(const struct live_copy *copy, uint64_t address);

/* The frame that has made a call, which may be an inlined one. NULL if `space` is, and is needed.
 */
const struct frame *caller_frame(const struct target *target, const struct space *space,
                                 uint64_t caller);
