/* What counters did over a stretch of time, and their numbers as text. Unknown is NaN. */
#pragma once

#include "base/table.h"
#include "base/units.h"
#include "snapshot/snapshot.h"

/* Ends with NULL. */
extern const char *const counter_kind_names[];

/* One that has had no report yet. */
struct counter_series series_empty(enum counter_kind kind, uint32_t id, const char *tags);

struct series_summary {
    double value; /* the gain, the latest reading, or the mean of the measurements */
    double rate;  /* gain or measurements a second; a gauge has none */
    double count; /* of a histogram's measurements */
};

/* `old` is the same series in an earlier snapshot, or NULL for the stretch since attach. */
struct series_summary series_summarize(enum counter_kind kind, const struct counter_series *series,
                                       const struct counter_series *old);
/* The one number for a graph or a comparison: a rate for a total, and otherwise a mean. */
double series_level(enum counter_kind kind, const struct counter_series *series,
                    const struct counter_series *old);

/* Every series of the snapshot, which may be NULL, by its id. The caller finishes the table. */
struct table snapshot_series_by_id(const struct snapshot *snapshot);

/* "41", "-3", "0.0125", "14.3k"; "-" for unknown. At most 8 columns. */
struct unit_text counter_format_short(double number);
/* All the digits of a whole number, and six of a fraction. */
struct unit_text counter_format_exact(double number);
