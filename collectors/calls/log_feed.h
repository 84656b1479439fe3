/* Passing calls and events on to the user's call log. */
#pragma once

#include "collectors/rows/live_row.h"
#include "snapshot/log_row.h"

/* Set all but the last member. */
struct log_feed {
    struct target *target;
    struct live_rows *live_rows;
    /* As `log` in struct session_options; NULL if there is none. */
    bool (*write)(void *context, const struct log_row *row);
    void *context;
    int64_t above_ns;
    uint64_t last_serial;
};

/* Takes one record of the kernel's log ring. */
void log_feed_on_record(struct log_feed *feed, const void *data, size_t size);
/* Numbers a row, unless it is a span's, and writes it. One that is dropped counts as lost. */
void log_feed_write(struct log_feed *feed, struct log_row *row);
