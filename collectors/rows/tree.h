/* The call paths among the probed functions. */
#pragma once

#include "snapshot/snapshot.h"

struct engine;

struct tree *tree_create(void);
void tree_destroy(struct tree *tree);
void tree_collect(struct engine *engine, struct snapshot *snapshot);
