/*
 * A *body* is the machine code of one function, known to the BPF program by a small number. If f()
 * ends in `jmp g`, a call of f() goes on in the body of g(). maps_can_jump tells which bodies a
 * call can reach in that way, so an exit in g() ends a call of f() and no unrelated one.
 */
#pragma once

#include "collectors/rows/live_row.h"

/* A number, not 0, for the function that starts at `address`. */
uint32_t body_get(struct live_rows *live_rows, const struct image *image, uint64_t address);
/* Likewise, but 0 for a function that no plan has reached. */
uint32_t body_find(const struct live_rows *live_rows, const struct image *image, uint64_t address);
