/*
 * The word that a unit's DWARF must spell if it has a function that fits a glob. DWARF names a
 * function without its scopes, so that is the glob's last word: "get" for 'db::Table::get(int)'.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_word {
    char *text; /* NULL if the glob has no word to go by */
    size_t length;
    bool is_start, is_end; /* no letter can come before it; after it */
};

/* The caller frees `text`. */
struct key_word key_word_of_glob(const char *glob);
/* Then it is a word of the function's own name, and not of a scope around it. */
bool key_word_is_whole(const struct key_word *word);

bool is_word_character(uint8_t character);
/* Steps through the words of a name from DWARF or an index, but for those of template arguments.
 * Returns the length of the one at `*name`, which moves there; 0 at the end. */
size_t name_next_word(const char **name);
/* Whether one of those is this whole word. */
bool name_has_word(const char *name, const struct key_word *word);
