/*
 * Adds up what the target reports of its counters. A report has a reading for each set of tags.
 * They are held back until it ends, so that a snapshot never shows half of one.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/snapshot.h"

/* What a series did in one report. Unknown is NaN. */
struct counter_reading {
    double amount; /* a total's gain, a gauge's value, or the sum of a histogram's measurements */
    double count, min, max, p50, p95, p99; /* of those measurements */
};

struct counter_tally {
    struct counter counter; /* without `by` */
    bool adds_up;           /* a gauge whose series have a meaningful sum */
    bool skips_report;      /* the present one only sets a baseline, and covers no time */
    int last_reporter;
    int64_t covered_to_ns;
    VEC(struct tallied_series *) series;
};

/* Zeroed is empty. */
struct counter_tallies {
    struct arena *arena;
    VEC(struct counter_tally *) all;
    struct table by_name, series;
    uint32_t ids_used;
    bool has_overflowed; /* there were too many counters */
};

/* `amount`, and nothing else known. */
struct counter_reading counter_reading_of(double amount);

/* The tally of this name, which is made from `like` if it is new. NULL if there is no room. */
struct counter_tally *counter_tallies_get(struct counter_tallies *tallies,
                                          const struct counter *like);
/* For a gauge whose readings have proved to be measurements. */
void counter_tally_make_histogram(struct counter_tally *tally);
/* `note` is a constant. */
void counter_tally_note(struct counter_tallies *tallies, struct counter_tally *tally,
                        const char *note);
/* `reporter` tells apart the processes that have this counter. */
void counter_tally_read(struct counter_tallies *tallies, struct counter_tally *tally, int reporter,
                        const char *tags, struct counter_reading reading);
/* Ends a report that covers `length_ns` up to `end_ns`. */
void counter_tally_end_report(struct counter_tally *tally, int reporter, int64_t end_ns,
                              int64_t length_ns);

/* A process has gone, and with it the values of its gauges. */
void counter_tallies_forget(struct counter_tallies *tallies, int reporter);

void counter_tallies_collect(const struct counter_tallies *tallies, struct snapshot *snapshot);
void counter_tallies_finish(struct counter_tallies *tallies);
