/* What several slow calls have in common: the same cause, or the same moment. */
#pragma once

#include "base/vec.h"
#include "snapshot/snapshot.h"

struct cause_count {
    const char *cause; /* see why_cause */
    size_t calls;
    int64_t ns; /* their time in all */
};

struct cause_counts {
    const struct cause_count *items; /* the most time first */
    size_t count;
};

struct cause_counts causes_of_calls(struct arena *arena, const struct slow_call *const *calls,
                                    size_t count);

/*
 * One stall makes every probed call around it slow. Such calls are one *incident*: they are nested
 * on one thread, and the inner ones take at least half of the outermost's time.
 */
struct incident_member {
    const struct row *row;
    const struct slow_call *call;
    size_t inner_count; /* for the outermost: how many of the members after it are inside it */
};

struct incident_members VEC_OF(struct incident_member);

/* Reorders them so that the members of each incident are together, outermost first. */
void incidents_group(struct incident_member *members, size_t count);
/* All of a snapshot's slowest calls, grouped. The caller finishes the list. */
struct incident_members incidents_of(const struct snapshot *snapshot);
