/* The threads, call paths and callers of agent rows. They come from the recordings' cells, whose
 * growth is added up here, so that a thread's lane can be used again once it has ended. */
#pragma once

#include "collectors/recorded/sources.h"

struct cell_sums *cell_sums_create(struct sources *sources);
void cell_sums_destroy(struct cell_sums *sums);

/* Also gives the threads their shares, and frees the lanes of those that have ended. */
void cell_sums_read(struct cell_sums *sums, struct source *source);
/* Whether so many threads have ended that their lanes should be freed soon. */
bool cells_are_due(struct source *source);
/* Whether the thread has ended a call of the row, as of the last read. */
bool cells_have_call(const struct source *source, pid_t tid, const struct agent_row *row);
void cells_forget(struct source *source);

/* Adds to the snapshot's tree. */
void cell_sums_collect_tree(const struct cell_sums *sums, struct snapshot *snapshot);
void cell_sums_collect_callers(const struct cell_sums *sums, const struct agent_row *owner,
                               struct arena *arena, struct row *row);
