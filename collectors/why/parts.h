/* Adds up the pieces of a call's time into the few parts of its explanation. */
#pragma once

#include "base/vec.h"
#include "snapshot/snapshot.h"

enum {
    WHY_MOST_PARTS = 16,
    WHY_MOST_STRETCHES = 8,
};

struct part_sum {
    struct why_part part;
    uint64_t identity;
    VEC(struct stretch) stretches;
};

/* Zeroed is empty. What the pieces point to must last until part_sums_take. */
struct part_sums VEC_OF(struct part_sum);

/* Pieces belong together if they differ only in lines and addresses. `when` may be NULL. */
void part_sums_add(struct part_sums *sums, const struct why_part *piece,
                   const struct stretch *when);
int64_t part_sums_total_ns(const struct part_sums *sums, enum why_state state);
/* Makes the parts in one state add up to `total_ns`, or to a hair less. */
void part_sums_scale(struct part_sums *sums, enum why_state state, int64_t total_ns);

/* Empties the sums. If there are too many parts, the smallest lose detail until they can be added
 * to others, so no time is lost. Frames and static texts are shared, and the rest is copied. */
struct why part_sums_take(struct part_sums *sums, struct arena *arena);
