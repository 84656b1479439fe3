/* How the views tell why a call was slow. */
#pragma once

#include "snapshot/snapshot.h"
#include "tui/draw/panel.h"

unsigned why_state_ink(enum why_state state);

/* For a column: a few words, or NULL. */
const char *why_cause_text(struct arena *arena, const struct why *why);

/* One sentence, and then the parts as bars. With `opened` each part has its stacks under it, and
 * otherwise only the largest few are shown. Nothing if there are no parts. */
void why_write(struct page *page, const struct why *why, int64_t call_ns, bool opened);
/* The stacks of the part that the sentence is about. */
void why_write_lead_stacks(struct page *page, const struct why *why);

/* A line for each deadlock. */
void why_write_deadlocks(struct page *page, const struct snapshot *snapshot, bool with_stacks);
