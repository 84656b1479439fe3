/* Two snapshots compared function by function. Rows of one identity are added up first. */
#pragma once

#include "snapshot/estimate.h"
#include "snapshot/snapshot.h"

enum measure {
    MEASURE_RATE,
    MEASURE_MEAN,
    MEASURE_P50,
    MEASURE_P90,
    MEASURE_P99,
    MEASURE_MAX,
    MEASURE_COUNT,
};

struct diff_side {
    const struct row *row; /* the first of them; NULL if this side has none */
    int64_t calls, completed, total_ns;
    bool sampled; /* those three are of only the calls that were seen */
    enum accuracy count_accuracy;
    int64_t known_calls; /* completed, or known to have been missed */
    int64_t found_ns;
    enum accuracy accuracy[MEASURE_COUNT];
    double values[MEASURE_COUNT]; /* negative for unknown */
};

struct diff_entry {
    const char *name, *module; /* the new ones, if it is in both */
    bool is_span;
    struct diff_side old, new;
};

/* It points into both snapshots, which have to outlive it. */
struct diff {
    struct arena *arena;
    LIST(struct diff_entry) entries; /* by the time that the change of the mean accounts for */
};

struct diff *diff_create(const struct snapshot *old, const struct snapshot *new);
void diff_destroy(struct diff *diff);

/* "rate", "mean", "p50", ... */
const char *measure_name(enum measure measure);
/* How many calls each side needs before a change is more than chance. */
int64_t measure_calls_needed(enum measure measure);

/* 0.1 for 10% more. NaN if a side is unknown or a rate is only a bound, and infinite for a rise
 * from zero. A maximum that is a lower bound is compared as it stands. */
double diff_change(const struct diff_entry *entry, enum measure measure);
/* The calls behind the measure on the side that has fewer. */
int64_t diff_support(const struct diff_entry *entry, enum measure measure);
