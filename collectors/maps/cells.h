/*
 * A *cell* holds the count and total time of one row on one thread. The BPF program keeps most
 * cells in an array and the rest in a hash map; these functions read both.
 */
#pragma once

#include "collectors/maps/maps.h"

/* Returns whether the kernel is to keep the cell: false only if its thread has ended. */
typedef bool cell_visitor(void *context, pid_t tid, uint32_t row_id, const struct pd_cell *cell);

/* A thread can have two cells for one row, which add up. */
void cells_each(struct maps *maps, cell_visitor *visit, void *context);
bool cells_have(struct maps *maps, pid_t tid, uint32_t row_id);
