/* One row in words: its exact counts, times, notes, place, slowest calls and probe sites. */
#pragma once

#include "tui/draw/panel.h"
#include "tui/model/model.h"

void row_write_facts(struct page *page, const struct model *model, const struct row *row);
