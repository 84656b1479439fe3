/* Finds the inlined copies of functions, by DWARF. Results live as long as the image. */
#pragma once

#include "collectors/symbols/pattern.h"
#include "collectors/symbols/snippet.h"

struct inlined_function {
    struct snippets copies;  /* their ranges, markers and callers come with inlining_load */
    struct addresses starts; /* of the code that it also has of its own: clones and parts too */
    bool is_external;
    bool is_system; /* it is from a header of the system or of the standard library */
};

struct inlined_functions {
    VEC(struct inlined_function *) all;
    const char *failure; /* why some may be missing; NULL also if there is simply no DWARF */
};

/* The functions that fit `pattern` and have at least one copy. */
const struct inlined_functions *inlining_find(struct image *image, const struct pattern *pattern);
/* Whether the DWARF is small enough to search all of it without being asked to. */
bool inlining_is_quick(struct image *image);
/* The copies of the function with this name for display, whose own code or first copy is at
 * `address`; or NULL. */
struct snippets *inlining_copies_of(struct image *image, const char *name, uint64_t address);
/* Completes the copies of a function that inlining_find gave. It reads line tables. */
void inlining_load(struct image *image, struct snippets *copies);
/* "inlined into a, b and 3 more". The caller frees it. */
char *inlining_describe(struct image *image, const struct snippets *copies);
/* "inlined into a at a.c:12", or "in a" for a line. The caller frees it. */
char *snippet_describe(struct image *image, const struct snippet *snippet);
