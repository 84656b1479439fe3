/*
 * A body is the code of one function, known by a small number. A call that makes a tail jump goes
 * on in another body, and maps_can_jump tells which ones it can reach.
 */
#pragma once

#include "collectors/rows/live_row.h"

/* A number, not 0, for the function that starts at `address`. */
uint32_t body_get(struct live_rows *live_rows, const struct image *image, uint64_t address);
/* Likewise, but 0 for a function that no plan has reached. */
uint32_t body_find(const struct live_rows *live_rows, const struct image *image, uint64_t address);
