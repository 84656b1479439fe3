/* Drilling down: a job chooses among a function's callees, and then the session probes those. */
#pragma once

#include "cli/live/pickers.h"

/* One runs at a time. It tells the user what it has done. */
void drill_start(struct pickers *pickers, uint32_t row_id, bool children);
