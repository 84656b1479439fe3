/*
 * Which rows the guard must act on to get under the limit, as a pure function of recent hits.
 *
 * A row is held back (sampled) only if its own calls are what costs. A rarely called function can
 * be expensive too, if it tail-jumps to a hot one and so has probes at that one's exits. It stays
 * exact, and loses those exit probes instead: see cuts.h.
 */
#pragma once

#include "collectors/rows/live_row.h"

struct relief {
    struct row_list held_back; /* the most expensive first */
    struct row_list cut;
};

/* Judges the hits that the meter has blamed. `kept_part`, from 0 to 1, is how much of their cost
 * may remain. */
struct relief relief_plan(const struct row_list *rows, double kept_part);
void relief_finish(struct relief *relief);
