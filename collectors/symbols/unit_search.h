/*
 * Narrows down the units that are worth reading for a name or a file. For each unit, the cheapest
 * way that can tell is used:
 *
 *  1. an index of names, if one covers it (name_index.h);
 *  2. a search of its bytes, which rules most units out (mentions.h);
 *  3. a walk over its entries, whose words are kept for later searches.
 */
#pragma once

#include "collectors/symbols/debug_data.h"
#include "collectors/symbols/key_word.h"

/* One thread may use it at a time. */
struct unit_search;
/* Offsets of units, ascending. */
struct unit_offsets VEC_OF(uint64_t);

struct unit_search *unit_search_create(const struct debug_data *data);
void unit_search_destroy(struct unit_search *search);

/* Those that may hold code, or the definition of a variable or type, with this word in its name. */
bool unit_search_name(struct unit_search *search, const struct key_word *word,
                      struct unit_offsets *found, struct progress *progress, struct error *error);
/* Those that may hold code of a file whose name has this word. */
bool unit_search_file(struct unit_search *search, const struct key_word *word,
                      struct unit_offsets *found, struct progress *progress, struct error *error);
