/* How far a figure can be trusted, and how it is marked. */
#pragma once

#include <stdbool.h>

enum accuracy {
    ACCURACY_EXACT,
    ACCURACY_ESTIMATED,
    ACCURACY_AT_LEAST,
};

/* ACCURACY_AT_LEAST or ACCURACY_EXACT. */
enum accuracy accuracy_of_bound(bool at_least);
/* Of a figure that has both faults, or of a sum of two figures. */
enum accuracy accuracy_worst(enum accuracy a, enum accuracy b);
/* "exact", "estimated" and "at_least", and then NULL. */
extern const char *const accuracy_names[];
/* "", "~" or ">=". */
const char *accuracy_mark(enum accuracy accuracy);
