/*
 * The open calls of agent rows. An agent sees every way out of a call, so one that it still holds
 * is under way, and needs no look at its stack to be stuck.
 *
 * A call that began before its function was probed is in no recording. It is found on the stacks.
 */
#pragma once

#include "collectors/recorded/totals.h"

struct pending_calls *pending_calls_create(struct sources *sources);
void pending_calls_destroy(struct pending_calls *pending);

/* Call it just before rows start counting in a process. */
void pending_calls_note_stacks(struct pending_calls *pending, struct source *source);
/* Returns whether a call has newly become stuck. */
bool pending_calls_check(struct pending_calls *pending);
/* Counts them in `totals`, and sets the open calls of `more`. */
void pending_calls_collect(struct pending_calls *pending, struct totals *totals,
                           struct arena *arena, struct snapshot *more);
/* For a source that is going: counts its open calls as abandoned. */
void pending_calls_give_up(struct pending_calls *pending, struct source *source,
                           struct totals *totals);
