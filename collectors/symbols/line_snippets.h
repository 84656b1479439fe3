/* Turns the rows that a line has in a unit's line table into snippets. */
#pragma once

#include "collectors/symbols/scopes.h"

/* Set `image` and `line`, and zero the rest. */
struct line_snippets {
    struct image *image;
    int line;
    VEC(struct snippet) all; /* each has at least one range */
    struct table hosts;
};

/* `file` is the unit's own name for the line's file. */
void line_snippets_add(struct line_snippets *found, Dwarf_Die *unit, const char *file);
void line_snippets_finish(struct line_snippets *found);
