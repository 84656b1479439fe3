/*
 * Tells whether a unit mentions a word, without decoding it. A unit either spells a name out or
 * holds the offset of a string, so its bytes are searched for both, at about the speed of memory.
 * Other bytes may look the same by chance: only "no" is certain.
 */
#pragma once

#include "collectors/symbols/debug_data.h"
#include "collectors/symbols/key_word.h"

struct mentions;

/* Both must outlive it. `may_be_scope` is false for a word of a function's or a file's own name. */
struct mentions *mentions_create(const struct debug_data *data, const struct key_word *word,
                                 bool may_be_scope);
void mentions_destroy(struct mentions *mentions);

/* Among the names of its entries. True also if a split unit cannot be read. */
bool mentions_in_entries(struct mentions *mentions, const struct debug_unit *unit);
/* Among the files of its line table. */
bool mentions_in_files(struct mentions *mentions, const struct debug_unit *unit);
