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
};

/* modules.c: fills `images`. False if the probe's module is unknown. */
bool search_select_images(struct search *search, struct error *error);

/* explain.c */
void search_explain_miss(struct search *search, struct error *error);
/* "inlined into a, b and 3 more", or NULL if it was not. The caller frees it. */
char *describe_inlining(struct image *image, const char *name);
