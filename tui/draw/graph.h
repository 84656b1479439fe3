/* One row's history as a picture: a sparkline, or a graph of its rate or latency over time. */
#pragma once

#include "base/units.h"
#include "snapshot/history.h"
#include "tui/draw/canvas.h"

/* The rate in each of the latest periods, one a column. `history` may be NULL. */
void graph_sparkline(struct pen *pen, const struct history *history, uint32_t row_id);
/* The time that a sparkline of this width covers. */
int64_t graph_sparkline_span_ns(const struct history *history, int width);

/* These show as much of the history as `longest_ns` allows. */
void graph_rate(struct canvas *canvas, struct rect area, const struct history *history,
                uint32_t row_id, int64_t longest_ns);
void graph_latency(struct canvas *canvas, struct rect area, const struct history *history,
                   uint32_t row_id, int64_t longest_ns);

/* A stretch of time in round figures: "500ms", "20s", "5m". */
struct unit_text graph_span_text(int64_t ns);
