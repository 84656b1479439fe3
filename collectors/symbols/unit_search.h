/*
 * Narrows down the units that are worth reading for a name or a file, the cheapest way first:
 *
 *  1. by an index of names, for the units that one covers (name_index.h);
 *  2. by a search of their bytes, which rules most units out (mentions.h);
 *  3. by a walk over the entries of those that are left, whose words are kept for later searches.
 */
#pragma once

#include "collectors/symbols/debug_data.h"

/* One thread may use it at a time. */
struct unit_search;
/* Offsets of units, ascending. */
struct unit_offsets VEC_OF(uint64_t);

struct unit_search *unit_search_create(const struct debug_data *data);
void unit_search_destroy(struct unit_search *search);

/* Those that may hold code, or the definition of a variable or type, whose name fits the glob. */
bool unit_search_name(struct unit_search *search, const char *glob, struct unit_offsets *found,
                      struct progress *progress, struct error *error);
/* Those that may hold code of a file with the same last component as `path`. */
bool unit_search_file(struct unit_search *search, const char *path, struct unit_offsets *found,
                      struct progress *progress, struct error *error);
