/* Finding each row's source file and line, a few at a time, since that reads debug information. */
#pragma once

#include "collectors/rows/live_row.h"

/* Works for a few milliseconds at most. */
void rows_find_sources(struct live_rows *live_rows);
