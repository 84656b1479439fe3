/* Making and freeing a target with all of its parts. */
#pragma once

#include "collectors/target/target.h"

/* It has no process yet. */
struct target *target_create(struct maps *maps);
void target_destroy(struct target *target);
