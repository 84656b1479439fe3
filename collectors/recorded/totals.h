/* The figures of agent rows, added up over their shards, their splits and their processes. */
#pragma once

#include "collectors/recorded/sources.h"

struct totals *totals_create(void);
void totals_destroy(struct totals *totals);

void totals_add_source(struct totals *totals, const struct sources *sources, struct source *source);
void totals_add(struct totals *totals, const struct totals *more);
/* Counts an open call, under `value` unless that is NULL. One that is given up is abandoned. */
void totals_add_open(struct totals *totals, const struct agent_row *row, const struct value *value,
                     bool is_given_up);

/* Sets a row's figures, splits, exceptions and filtered calls. `before`, or NULL, is what the last
 * snapshot was made from. Returns whether some values of its split have found no room. */
bool totals_collect(struct totals *totals, const struct totals *before,
                    const struct agent_row *owner, struct arena *arena, struct row *row);
/* All but its name. */
struct step totals_of_step(const struct totals *totals, const struct agent_row *step,
                           struct arena *arena);
