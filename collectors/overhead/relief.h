/*
 * Choosing how to bring down the cost of the rows that are not held back. A row is held back only
 * for what its own calls cost. A quiet one that keeps a hot exit in place is cut instead: see
 * cuts.h.
 */
#pragma once

#include "collectors/rows/live_row.h"

struct relief {
    struct row_list held_back; /* the dearest first */
    struct row_list cut;
};

/* Goes by the meter's last two windows. At most `kept_part` of the cost in them is to remain. */
struct relief relief_plan(const struct row_list *rows, double kept_part);
void relief_finish(struct relief *relief);
