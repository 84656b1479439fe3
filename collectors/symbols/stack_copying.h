/*
 * Some coroutine libraries run all coroutines on one stack, and copy it out and in at each switch.
 * Their calls then have the same frames, which are all that tells one open call from another.
 */
#pragma once

#include "collectors/symbols/space.h"

/* The name of such a library that the process has, or NULL. */
const char *stack_copying_library(const struct space *space);
