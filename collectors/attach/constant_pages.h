/*
 * The BPF program cannot read a page that the process has not touched yet, which is common for
 * string literals. A field's value is then taken from the file, but a filter has to decide at once.
 * So where a filter compares strings, the pages of constants are read once from outside, which maps
 * them. They are read-only, and shared with the kernel's cache of the file.
 */
#pragma once

#include "collectors/attach/probes.h"

/* For the executable and the probed files. It does nothing unless something has changed. */
void constant_pages_map(const struct probes *probes, const struct process *process);
