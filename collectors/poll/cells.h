/* The kernel's figures by thread and row, wherever it keeps them. */
#pragma once

#include "collectors/attach/program.h"

/* Returns whether the kernel is to keep the cell: false only if its thread has ended. */
typedef bool cell_visitor(void *context, pid_t tid, uint32_t row_id, const struct pd_cell *cell);

/* A thread can have two cells for one row, which add up. */
void cells_each(struct program *program, cell_visitor *visit, void *context);
bool cells_have(struct program *program, pid_t tid, uint32_t row_id);
