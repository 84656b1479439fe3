/*
 * INI text as people save it: long lines and section names, any line ending, indented lines, and
 * `#` comments after a value. Saved presets rely on these, and INI libraries refuse or cut them.
 */
#pragma once

#include "base/arena.h"

/* Strings are trimmed and live in the arena. Either function stops the reading by failing. */
struct ini_visitor {
    bool (*section)(void *context, const char *heading, int line, struct error *error);
    /* `key` is in lower case, with dashes for spaces and underscores. */
    bool (*pair)(void *context, const char *key, const char *value, int line, struct error *error);
    void *context;
};

/* After a failure, *line is where it stopped. */
bool ini_file_read(const char *text, size_t longest_line, const struct ini_visitor *visitor,
                   struct arena *arena, int *line, struct error *error);
