/*
 * .NET's strings are little-endian UTF-16, and may hold half of a surrogate pair, which iconv
 * refuses. Here it becomes U+FFFD.
 */
#pragma once

#include "base/bytes.h"

/* Takes a string and its NUL off `*bytes`, and gives it without the NUL. False if there is none. */
bool utf16_take(struct bytes *bytes, struct bytes *string);
/* Writes as many whole characters as fit in `capacity` with a NUL after them. Returns their length.
 * `*cut`, unless NULL, tells whether some did not fit. */
size_t utf16_to_utf8(struct bytes string, char *text, size_t capacity, bool *cut);
/* Writes at most strlen(text) units, and returns how many. */
size_t utf16_from_utf8(const char *text, uint16_t *units);
