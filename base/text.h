/* Untrusted bytes made safe to show or store, and matched against what the user typed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * A copy of `length` bytes as valid UTF-8 that a terminal cannot take for a command: control
 * characters (C0, DEL, C1), bidirectional overrides and invalid bytes become `\xNN`, `\uNNNN`,
 * `\n`, `\r` or `\t`. Cleaning twice changes nothing more. The caller frees it.
 */
char *text_clean(const char *bytes, size_t length);
/* Like text_clean, but escapes only NUL and invalid bytes: for formats that quote the rest. */
char *text_valid_utf8(const char *bytes, size_t length);

struct character {
    wchar_t code;
    int width; /* in columns; -1 if the locale cannot show it */
    size_t bytes;
};

/* The first character of clean text that is not empty. */
struct character text_character(const char *text);

/* Matches all of `text` against `*`, `?` and `\` escapes, without backtracking blow-up. Brackets
 * are plain characters, since C++ and Go names hold them. */
bool text_glob(const char *pattern, const char *text);

enum {
    TEXT_MAX_TYPED_BYTES = 128
};

/* The insertions, deletions, changes and swaps of neighbours that turn `typed` into `name`,
 * ignoring case. SIZE_MAX if there are more than `limit`, or `typed` is too long. */
size_t text_edit_distance(const char *typed, const char *name, size_t limit);
