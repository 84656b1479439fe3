/* A file of lines under one header, which several processes may append to without tearing one. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct log_file {
    int fd;
    char *path;
    const char *header;
    bool is_stream; /* a pipe, a device or stdout: it cannot be locked, read or cut back */
    bool mid_line;  /* a stream that stalled inside a line */
};

/* A new file is private and belongs to the calling user. "-" is stdout. `header` has no newline
 * and outlives the file. Finish it after a failure too. */
bool log_file_init(struct log_file *file, const char *path, const char *header,
                   struct error *error);
void log_file_finish(struct log_file *file);

/* Returns how many bytes of `lines` are now in the file as whole lines: all, unless it failed. It
 * gives up on a lock or a reader that keeps it waiting for two seconds. */
size_t log_file_append(struct log_file *file, const char *lines, size_t size, struct error *error);
