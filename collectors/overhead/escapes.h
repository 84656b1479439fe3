/*
 * A probe after a call through a pointer sees the returns of everything that is called there. If a
 * call has escaped, by an exception or a longjmp, the next of those would be taken for its own. So
 * such a probe needs others, where the program jumps, throws and catches. Go and Rust have no place
 * that tells how far a panic has unwound, and so cannot have it.
 */
#pragma once

#include "collectors/attach/probed.h"
#include "collectors/symbols/space.h"

struct escapes {
    struct table by_image;
};

void escapes_finish(struct escapes *escapes);

/* Gives the row what it needs to rely on such a probe in `caller`. False if it cannot. */
bool escapes_watch(struct engine *engine, struct escapes *escapes, struct probed *probed,
                   const struct space *space, struct image *caller);
