/* Counters as plain text. These write nothing if there are none. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/* Rates are since `before`, which may be NULL. `whole` is for the report, which has more lines. */
void text_write_counters(FILE *stream, const struct snapshot *now, const struct snapshot *before,
                         bool whole);
/* Compares the rates of totals, and the means of gauges and histograms. */
void text_write_counter_changes(FILE *stream, const struct snapshot *old,
                                const struct snapshot *new);
