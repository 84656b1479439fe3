/* A flame graph on a page, upside down: each function is a box, as wide as its share of the time,
 * with the functions that it called under it. */
#pragma once

#include "snapshot/why_paths.h"
#include "tui/draw/panel.h"

void flame_graph_write(struct page *page, struct why_paths paths);
