/*
 * The words that a unit's DWARF must spell if it has a function that fits a glob. DWARF names a
 * function and each scope around it apart: 'db::Table::get(int)' needs "get", "Table" and "db".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_KEY_WORDS = 4
};

struct key_word {
    char *text;
    size_t length;
    bool is_start, is_end; /* no letter can come before it; after it */
};

struct key_words {
    struct key_word items[MAX_KEY_WORDS]; /* from the end of the glob */
    size_t count;
    bool has_own_name; /* the first is a whole word of the function's own name, and of no scope */
};

struct key_words key_words_of_glob(const char *glob);
void key_words_finish(struct key_words *words);

bool is_word_character(uint8_t character);
/* Steps through the words of a name from DWARF or an index, but for those of template arguments.
 * Returns the length of the one at `*name`, which moves there; 0 at the end. */
size_t name_next_word(const char **name);
/* Whether one of those is this whole word. */
bool name_has_word(const char *name, const struct key_word *word);
