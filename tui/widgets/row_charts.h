/* One row at length: its histogram, and graphs of its rate and latency. */
#pragma once

#include "base/clock.h"
#include "tui/widgets/view.h"

/* How far back the graphs under a listing go. */
#define ROW_RECENT_NS (120 * NS_PER_S)

/* As many of the panels below as `area` has room for. */
void row_draw_overview(const struct view *view, struct canvas *canvas, struct rect area,
                       const struct row *row);

/* Each draws a panel. `name` goes first in the title, unless it is NULL. */
void row_draw_histogram(const struct view *view, struct canvas *canvas, struct rect area,
                        const struct row *row, const char *name);
void row_draw_rate(const struct view *view, struct canvas *canvas, struct rect area, uint32_t id,
                   int64_t longest_ns);
void row_draw_latency(const struct view *view, struct canvas *canvas, struct rect area, uint32_t id,
                      int64_t longest_ns);

/* Adds the thread that the tables are narrowed to, if any, to a title. */
void row_label_thread(struct pen *title, const struct model *model);
/* The row that a chart is about: the focus, or else the first in the Functions view. */
const struct row *row_in_focus(const struct view *view);
/* For a view with no rows to show. */
void row_explain_none(const struct view *view, struct canvas *canvas, struct rect area);
