/* Taking apart the values of options and presets, which may hold C++, Rust and Go names. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct words VEC_OF(const char *);

/* A copy of `length` bytes without the space, or the pair of quotes, around them. */
const char *syntax_trim(struct arena *arena, const char *text, size_t length);
/* Appends the trimmed pieces between separators. A separator inside brackets, as in `map<a, b>`, or
 * after a backslash does not count. */
void syntax_split(struct arena *arena, const char *text, const char *separator,
                  struct words *pieces);
/* The trimmed text on each side of `at`. False if `at` is NULL or a side is empty. */
bool syntax_cut(struct arena *arena, const char *text, const char *at, const char **left,
                const char **right);
/* Puts a backslash before each of the characters in `special` that has none yet. */
const char *syntax_escape(struct arena *arena, const char *text, const char *special);

/* Checks the form of a PROBE. */
bool syntax_check_probe(const char *probe, struct error *error);
bool syntax_is_event(const char *probe);
/* A time above zero. */
bool syntax_parse_time(const char *text, int64_t *ns, struct error *error);
/* A time, or "never". */
bool syntax_parse_stuck(const char *text, int64_t *ns, struct error *error);
/* Text that syntax_parse_time reads back exactly. */
const char *syntax_format_time(struct arena *arena, int64_t ns);
