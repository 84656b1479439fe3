/* Figures that perfdash adds up itself, call by call, with the same buckets as the kernel's. */
#pragma once

#include "base/vec.h"
#include "snapshot/snapshot.h"

struct tally {
    struct figures figures;
    VEC(struct bucket) buckets; /* of its histogram */
};

#define TALLY_EMPTY ((struct tally){.figures = {.min_ns = UNKNOWN, .max_ns = UNKNOWN}})

void tally_finish(struct tally *tally);
/* Adds a completed call, or with a `duration_ns` of UNKNOWN an untimed one. */
void tally_add(struct tally *tally, int64_t duration_ns, int64_t self_ns);
/* A copy, with its buckets in `arena`. */
struct figures tally_figures(const struct tally *tally, struct arena *arena);
