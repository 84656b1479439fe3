/* Takes the slow calls and the log's calls out of a recording. */
#pragma once

#include "collectors/recorded/sources.h"

/* Returns whether there were any, so that more may soon come. */
bool ended_calls_take(struct sources *sources, struct source *source);
/* Has the agent send a row's slowest calls anew, for a new window of recent ones. */
void ended_calls_start_window(struct source *source, const struct agent_row *row, int64_t floor_ns);
