/*
 * Figures over time, for sparklines, graphs and the heat map. A history is immutable and bounded:
 * it keeps an hour, and joins older periods into longer ones.
 */
#pragma once

#include "snapshot/snapshot.h"

/* Heat bands: band b holds the times from history_band_floor_ns(b) up to the next band's floor. */
enum {
    HISTORY_BANDS = 88,
    HISTORY_MAX_PERIODS = 300,
    HISTORY_MAX_BYTES = 8 << 20, /* with many busy rows there are fewer periods */
};

struct history_band {
    uint32_t band;
    uint32_t count; /* saturates */
};

/* One row or event in one period. Those with nothing to tell have no point. A counter's series
 * has a point too, whose `rate` is its series_level if that is above 0. */
struct history_point {
    uint32_t row_id;
    float rate;                       /* calls or events a second, seen or not */
    bool rate_at_least, max_at_least; /* they are lower bounds. Only max_ns takes in found calls */
    int64_t completed, total_ns;
    int64_t p50_ns, p99_ns, max_ns; /* in a joined period, percentiles are only as fine as bands */
    LIST(struct history_band) bands;
};

struct history_period {
    struct arena *arena;
    int64_t from_elapsed_ns, to_elapsed_ns;
    LIST(struct history_point) points; /* by ascending row_id */
    size_t size_bytes;                 /* history_extend's own account of its memory */
};

struct history {
    LIST(const struct history_period *) periods; /* oldest first */
};

/* Gives `now`, which is still being made, the history of `before` (may be NULL) and one more
 * period for what happened between them. `now` does not keep `before` alive. */
void history_extend(struct snapshot *now, const struct snapshot *before);

const struct history_point *history_point(const struct history_period *period, uint32_t row_id);
int64_t history_band_floor_ns(uint32_t band);
uint32_t history_band_of(int64_t ns);
