/* The call paths among the probed functions. */
#pragma once

#include "collectors/rows/live_row.h"

struct tree *tree_create(struct live_rows *live_rows);
void tree_destroy(struct tree *tree);
void tree_collect(struct tree *tree, struct snapshot *snapshot);
