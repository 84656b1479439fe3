/* From what the kernel captured to the values of fields. */
#pragma once

#include "collectors/rows/live_row.h"

#include <sys/types.h>

struct capture {
    const struct pd_values *values;
    const char *text;
    size_t text_bytes;
    pid_t pid;
    bool open; /* the call has no result yet */
    int64_t start_ns;
};

/* `text` is where the record's strings are. */
struct capture capture_of_record(const struct pd_record *record, const char *text);

struct values_room {
    struct field fields[PD_MAX_FIELDS];
    char text[PD_TEXT_BYTES];
};

/* What it returns points into the capture's text and into `room`. */
struct fields values_decode(const struct live_rows *live_rows, const struct live_row *row,
                            const struct capture *capture, struct values_room *room);
/* Like values_decode, with the list and its strings in `arena`. */
struct fields values_keep(const struct live_rows *live_rows, struct arena *arena,
                          const struct live_row *row, const struct capture *capture);

/* Once for each new split: puts its string, if it has one, into the form that is shown. */
void values_settle_split(const struct live_rows *live_rows, const struct live_row *row,
                         struct pd_split *split);
struct value values_of_split(struct arena *arena, const struct live_row *row,
                             const struct pd_split *split);
