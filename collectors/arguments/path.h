/*
 * The syntax of a path: a name, and then any number of `.MEMBER`, `->MEMBER` and `[INDEX]`. A
 * member may end in `()`, as in `items.size()`.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    PATH_MAX_PARTS = 16,
    PATH_MAX_BYTES = 200,
};

struct path_part {
    char name[PATH_MAX_BYTES + 1]; /* "" for an index */
    uint32_t index;
    int end; /* in the path's text */
};

struct path {
    const char *text;
    struct path_part items[PATH_MAX_PARTS];
    size_t count;
};

/* `text` must outlive the path. */
bool path_parse(struct path *path, const char *text, struct error *error);
