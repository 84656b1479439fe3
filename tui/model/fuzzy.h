/*
 * Finds names by a few of their letters, in order and in any case. An index holds the names in
 * lower case, back to back, so that a search of half a million is one pass through memory.
 */
#pragma once

#include "base/vec.h"

#include <stdint.h>

enum {
    FUZZY_BEST = 240
};

/* Zeroed is empty. */
struct fuzzy_index {
    char *text;
    size_t size, capacity;
    VEC(size_t) ends; /* of each name in `text`, past its NUL */
};

void fuzzy_add(struct fuzzy_index *index, const char *name);
void fuzzy_finish(struct fuzzy_index *index);

/* The caller frees it. */
char *fuzzy_lower(const char *text);
/*
 * 0 unless name number `entry` holds the letters of `query`, which is in lower case. Otherwise up
 * to FUZZY_BEST: the whole name is best, then its last part, its start, the start of
 * a word, any run of letters, and last scattered letters. Among those, the shorter name.
 */
int fuzzy_score(const struct fuzzy_index *index, size_t entry, const char *query, size_t length);
