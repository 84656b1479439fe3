/*
 * Captured values as text. The text still holds the target's raw bytes: clean it where it is shown.
 * A cut string ends in "...", and a value that could not be read is "?".
 */
#pragma once

#include "snapshot/snapshot.h"

#define VALUE_CUT_MARK "..."

struct value value_of_real(double real);
/* The double with the fewest digits that is this float: 0.1, and not 0.10000000149. */
struct value value_of_float_bits(uint32_t bits);
double value_real(const struct value *value);

/* 42, -1, 0x7f00, 2.5, true or some text. The caller frees it. */
char *value_format(const struct value *value);
/* `fd=3 path="/etc/hosts"`, with `"` and `\` in strings escaped. The caller frees it. */
char *fields_format(const struct fields *fields);
/* The split's value, or "(other)". The caller frees it. */
char *split_format(const struct split *split);

/* A total order, in which equal values and only those give 0. */
int value_compare(const struct value *a, const struct value *b);
/* By value, with the split for the other values last. */
int split_compare(const struct split *a, const struct split *b);
/* The one of `splits` with the same value as `wanted`, or NULL. */
const struct split *split_find(const struct split *splits, size_t count,
                               const struct split *wanted);
