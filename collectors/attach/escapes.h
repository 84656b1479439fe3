/*
 * A call escapes when an exception, a panic or a longjmp leaves it. Its frame and return address
 * stay behind, and if it was called through a pointer, the next function called there gets the same
 * two. A probe that both would pass, in the caller or in a function that both jump to, cannot tell
 * them apart. So a row with such a probe also gets probes where the program jumps, throws and
 * catches, which end its calls as they escape.
 */
#pragma once

#include "collectors/attach/uprobes.h"

/* Set the members above the gap, and zero the rest. */
struct escapes {
    struct uprobes *uprobes;
    struct live_rows *live_rows;

    struct table by_image;
};

void escapes_finish(struct escapes *escapes);

/* For as long as the row relies on a probe after a call through a pointer in `caller`. False if
 * escapes cannot be seen, so that it must not. */
bool escapes_watch_for_callers(struct escapes *escapes, struct live_row *row,
                               const struct space *space, struct image *caller);
/* For good, if the row's function in `image` ends in a tail jump and the program catches. The row
 * gets a note if escapes cannot be seen. */
void escapes_watch_for_jumps(struct escapes *escapes, struct live_row *row,
                             const struct space *space, struct image *image);
