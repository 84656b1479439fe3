/* The place in the code for which names are looked up. */
#pragma once

#include "collectors/symbols/match.h"
#include "collectors/symbols/snippet.h"

/* The start of a function, unless `copy` or `line` is set. */
struct code_point {
    struct image *image;
    uint64_t address;
    const void *copy; /* libdw's Dwarf_Die for an inlined copy, which is entered there */
    const struct line_scope *line; /* of a source line, whose names are the local variables too */
    const struct arrival *arrival; /* with either, if values are to be read and not only named */
};

/* For a function that exists only inlined, that is one of its copies. */
struct code_point code_point_of_match(const struct match *match);
struct code_point code_point_of_snippets(struct image *image, const struct snippets *snippets);
