/*
 * The way into an image's DWARF. It finds the debug file and the split units, and says which
 * compilation units are worth reading, so that nobody reads them all. Callers go on from the
 * entries (DIEs) with libdw. Entries and their strings live as long as the image.
 *
 * A unit entry is always the full one: that of a split unit, and never its skeleton. Do not call
 * dwarf_get_units or ask dwarf_cu_info for a subdie: they open whatever path the DWARF names. Nor
 * ask for the ranges of a unit entry, which libdw 0.188 gets wrong for a split unit.
 */
#pragma once

#include "collectors/symbols/image.h"
#include "collectors/symbols/pattern.h"

#include <elfutils/libdw.h>

/* Units by their offsets, ascending. The caller calls vec_finish. */
struct debug_units VEC_OF(uint64_t);

/*
 * In all of these, the error says what is wrong and what to do. Its code is ENODATA if there is no
 * DWARF for what was asked. It is EAGAIN, in image_cache_rehearse alone, if the DWARF is still
 * being read; nothing should be remembered of that. Any other error means that it cannot be read.
 */

/* Loads it, as each of the others does if need be. */
bool debug_load(struct image *image, struct error *error);

/* The unit whose code holds `address`. */
bool debug_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit, struct error *error);
/* The same, and the DW_TAG_subprogram that holds `address`. */
bool debug_function_at(struct image *image, uint64_t address, Dwarf_Die *unit, Dwarf_Die *function,
                       struct error *error);

/* The index-th of the functions that start at `address`. False past the last. */
bool debug_function_starting(struct image *image, uint64_t address, size_t index,
                             Dwarf_Die *function);

/* The units that may define, or hold an inlined copy of, a function, variable or type that fits
 * `pattern`. Some of them may turn out not to. */
bool debug_units_naming(struct image *image, const struct pattern *pattern,
                        struct debug_units *units, struct error *error);
/* The units that may hold code of a source file with the same last component as `path`. */
bool debug_units_of_file(struct image *image, const char *path, struct debug_units *units,
                         struct error *error);
/* The entry of one of those units. */
bool debug_unit_open(struct image *image, uint64_t offset, Dwarf_Die *unit, struct error *error);
