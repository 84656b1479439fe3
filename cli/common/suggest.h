/* "Did you mean ...?": picks the known word that is nearest to a mistyped one. */
#pragma once

#include <stddef.h>

/* Start with only `typed` set. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is near enough; otherwise one of the candidates */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
