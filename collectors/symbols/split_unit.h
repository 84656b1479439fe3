/*
 * Joins a split unit to its skeleton, so that libdw finds its addresses and lines.
 *
 * libdw joins them only by opening the path that the skeleton names: under the wrong root, and also
 * if that is a FIFO or a device. So it is given a copy of the skeleton, which names a .dwo file
 * that we have put together in memory. That also serves for packages and zstd, which old versions
 * lack.
 */
#pragma once

#include "collectors/symbols/debug_data.h"

struct split_unit;

/* `entry` is the skeleton's, and becomes that of the split unit. */
struct split_unit *split_unit_create(const struct debug_data *data,
                                     const struct debug_unit *skeleton, Dwarf_Die *entry,
                                     struct error *error);
void split_unit_destroy(struct split_unit *unit);
