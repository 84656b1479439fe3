/* The indexes of names that a compiler, a linker or gdb may have added to the DWARF. */
#pragma once

#include "collectors/symbols/debug_data.h"
#include "collectors/symbols/key_word.h"

enum index_verdict {
    INDEX_SILENT, /* no index covers the unit */
    INDEX_LACKS,
    INDEX_HAS,
};

/*
 * Each sets `verdicts`, which has one for each unit, by whether the unit has a name with this whole
 * word. `.gdb_index` lists an inlined function where it is described, which with link-time
 * optimisation or dwz is not where its copies are. `.debug_names` lists the copies.
 */
void gdb_index_judge(const struct debug_data *data, const struct key_word *word, uint8_t *verdicts);
void debug_names_judge(const struct debug_data *data, const struct key_word *word,
                       uint8_t *verdicts);
