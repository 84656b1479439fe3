/* One search for what a probe names, shared by the code that matches and that explains a miss. */
#pragma once

#include "base/table.h"
#include "collectors/symbols/pattern.h"
#include "collectors/symbols/probe.h"
#include "collectors/symbols/space.h"

struct search {
    const struct probe *probe;
    struct image_cache *cache;
    const struct space *space;
    pid_t pid;
    struct pattern pattern;
    VEC(struct image *) images; /* where to look; the executable first if no module was named */
    struct matches *matches;
    struct table taken; /* the addresses matched in the image at hand */
    /* The first thing that had the name, and why it cannot be probed. */
    const char *refused_name, *refusal;
    struct error line_error; /* why a line was not found */
    bool has_line_file;      /* that is about an image that has the line's file */
};

/* modules.c: fills `images`. False if the probe's module is unknown. */
bool search_select_images(struct search *search, struct error *error);

/* explain.c */
void search_explain_miss(struct search *search, struct error *error);

/* match_inlined.c */

/* Which functions match though they have no code but their copies. */
enum inlined_only {
    INLINED_NONE,
    INLINED_OWN, /* not those of the system's headers, whose `read` or `memcpy` only wraps libc's */
    INLINED_ALL,
};

/* Gives their copies to the matches from `first` on, and appends the functions that are wanted. */
void search_add_copies(struct search *search, struct image *image, size_t first,
                       enum inlined_only wanted);
void search_add_line(struct search *search, struct image *image);
