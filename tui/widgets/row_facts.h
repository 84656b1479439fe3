/* One row in words: its exact counts, times, notes, place, slowest calls and probe sites. */
#pragma once

#include "tui/draw/glyphs.h"
#include "tui/draw/panel.h"
#include "tui/model/model.h"
#include "tui/widgets/view.h"

void row_write_facts(struct page *page, const struct model *model, const struct row *row);

/* How a state other than ROW_LIVE is shown. For ROW_LIVE each gives NULL. */
/* The name of a split's line. A field that is a path is left out, or the value would have no room.
 */
const char *row_split_name(struct view *view, const char *field, const struct split *split);
/* For a status line: the whole of that. */
void row_label_split(struct pen *status, const char *field, const struct split *split);
/* For a status line: the filter, and how many have failed it. */
void row_label_filter(struct pen *status, const char *where, int64_t filtered);
const char *row_state_flag(enum row_state state, const struct glyphs *glyphs);
const char *row_state_word(enum row_state state);
const char *row_state_meaning(enum row_state state);
