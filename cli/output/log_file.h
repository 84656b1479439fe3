/*
 * A file of lines under one header, which several processes may append to without tearing one. If
 * it is deleted, renamed or emptied, as by logrotate, the lines go on in a new one of its name.
 */
#pragma once

#include "base/error.h"
#include "base/written.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct log_file {
    int fd;
    char *path;
    char *real_path; /* without symbolic links; NULL for what has no such name */
    const char *header;
    bool is_stream; /* a pipe, a device or stdout: it cannot be locked, read or cut back */
    bool mid_line;  /* a stream that stalled inside a line */
    struct written written;
    atomic_bool given_up; /* another thread sets it to end all waiting */
};

/* A new file is private and belongs to the calling user. "-" is stdout. `header` has no newline
 * and outlives the file. Finish it after a failure too. */
bool log_file_init(struct log_file *file, const char *path, const char *header,
                   struct error *error);
void log_file_finish(struct log_file *file);

/* Returns how many lines were lost, with the cause in `error`. It gives up on a lock or a reader
 * that keeps it waiting for two seconds. With a `size` of 0 it only makes good a truncation. */
int64_t log_file_append(struct log_file *file, const char *lines, size_t size, struct error *error);
