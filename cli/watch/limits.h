/*
 * Finds rows whose mean or percentile is over a limit. Calls are gathered until chance is ruled
 * out, so a few slow ones raise no alarm, and a row that is far over raises it soon. Time
 * that probes added to calls, or for which the target was stopped, raises none.
 */
#pragma once

#include "base/table.h"
#include "cli/rules/profile.h"

enum {
    LIMIT_FEWEST_CALLS = 20
};

/* One limit on one row. */
struct limit_state;

struct breach {
    const struct limit *limit;
    const struct row *row;
    int64_t value_ns, calls; /* of the calls that prove it */
    bool is_new;             /* the row was within the limit before */
    bool *answered;          /* the caller's to set; cleared when the row is within it again */
};

struct breaches VEC_OF(struct breach);

/* Zeroed is ready for use. */
struct limits {
    struct table states;
    int64_t stopped_ns; /* the target's, at the last check */
    int checks_to_drop;
};

/* Appends the breaches that `snapshot` proves. They last until the next call. */
void limits_check(struct limits *limits, const struct profile *profile,
                  const struct snapshot *snapshot, struct breaches *breaches);
/* Takes no account of the calls so far. */
void limits_start_afresh(struct limits *limits);
void limits_finish(struct limits *limits);
