/* Keeps the few names, of many offered, that are most like one that was typed. */
#pragma once

#include "base/text.h"

enum {
    NEAREST_COUNT = 3
};

struct nearest {
    char wanted[TEXT_MAX_TYPED_BYTES + 1]; /* more is ignored */
    struct {
        char *text;
        size_t distance;
    } best[NEAREST_COUNT];
};

/* Wildcards in `glob` are ignored. */
void nearest_init(struct nearest *nearest, const char *glob);
/* `prefix` is only shown. */
void nearest_offer(struct nearest *nearest, const char *prefix, const char *name);
/* "a, b or c", which the caller frees; NULL if nothing came near. */
char *nearest_finish(struct nearest *nearest);
