/* A part of a snapshot, for when there is no time to write out thousands of functions. */
#pragma once

#include "snapshot/snapshot.h"

/* `whole` with only the functions that have open calls and the `count` others that took the most
 * time, and a note that says so. The caller releases it. */
const struct snapshot *snapshot_excerpt(const struct snapshot *whole, size_t count);
