/* The sections of the text report that are about single calls. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

void text_write_open_calls(FILE *stream, const struct snapshot *snapshot, bool ascii);
void text_write_deadlocks(FILE *stream, const struct snapshot *snapshot, bool with_stacks);
/* Without stacks. */
void text_write_stuck_calls(FILE *stream, const struct snapshot *snapshot, bool ascii);
void text_write_slowest_calls(FILE *stream, const struct snapshot *snapshot, bool ascii);
void text_write_recent_events(FILE *stream, const struct snapshot *snapshot);
