/*
 * Reading breakpoints back. The kernel accepts a probe for a file, and says nothing if the memory
 * that a process runs is not that file's. Only the process's memory shows whether the probe is in.
 */
#pragma once

#include "collectors/target/target.h"

/*
 * Looks at each linked uprobe of the files that the process maps, and updates `missing`, which
 * leads from a uprobe's id to the cause as a row's note. Returns whether that has changed.
 */
bool readback_check(const struct process *process, struct table *missing);
