/* Finds what covers an address, among ranges that may overlap. */
#pragma once

#include "base/vec.h"

#include <elfutils/libdw.h>

struct mapped_range {
    uint64_t start, end;
    uint64_t reach; /* the highest end up to here */
    size_t value;
};

struct range_map VEC_OF(struct mapped_range);

/*
 * Adds the code of a DWARF entry, but for what starts below `lowest`: a linker leaves the code that
 * it has dropped at or near 0. Each range costs one of `*budget`. False if that runs out.
 */
bool range_map_add(struct range_map *map, Dwarf_Die *entry, size_t value, uint64_t lowest,
                   size_t *budget);
/* Call it after the last addition. */
void range_map_sort(struct range_map *map);
/* The range that holds `address` after `last`, or the first for NULL. Later starts come first. */
const struct mapped_range *range_map_next(const struct range_map *map, uint64_t address,
                                          const struct mapped_range *last);
