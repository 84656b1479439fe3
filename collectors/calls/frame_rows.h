/* The rows whose calls a frame on a stack stands for. */
#pragma once

#include "collectors/rows/live_row.h"

/* Either may be NULL. They differ after a tail jump. */
struct frame_rows {
    struct live_row *called;  /* by a direct call in the frame's caller */
    struct live_row *running; /* NULL also if it is the same function */
};

struct frame_rows rows_of_frame(struct live_rows *live_rows, const struct space *space,
                                const struct raw_frame *frames, size_t count, size_t index);
