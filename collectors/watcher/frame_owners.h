/* Which watched rows a frame stands for. After a tail jump, that is more than its own function. */
#pragma once

#include "collectors/watcher/handles.h"
#include "collectors/watcher/strand.h"

struct frame_owner {
    struct live_row *row;
    uint32_t body; /* of the function that was called */
};

/* The outer one first. */
struct frame_owners {
    struct frame_owner items[2];
    size_t count;
};

/* The frame at `index` must have a caller. */
struct frame_owners frame_owners_watched(struct watcher_handles *handles,
                                         const struct strand *strand, const struct look *look,
                                         size_t index);
/* False if the frame runs a function that a call of this row and body cannot get to. */
bool frame_may_be_in(struct watcher_handles *handles, const struct look *look, size_t index,
                     const struct live_row *row, uint32_t body);
