/*
 * Writing to pipes, terminals and sockets, whose readers may be slow or stopped. A plain write
 * would wait for such a reader for ever; these writes can give up.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* A new descriptor for what `fd` writes to, or -1. Other processes share `fd` and its flags, so a
 * pipe or a terminal is opened afresh, with O_NONBLOCK. */
int stream_duplicate(int fd);
/* One write to a descriptor from stream_duplicate, or with O_NONBLOCK. Returns the bytes written:
 * 0 if there was no room within `wait_ms`, and -1 with errno after a failure. */
ssize_t stream_write_some(int fd, const char *bytes, size_t size, int wait_ms);
/* For a file, or a reader that may be waited for. Sets errno if it returns less than `size`. */
size_t stream_write_all(int fd, const void *bytes, size_t size);

/*
 * These two give a FILE for writing, or NULL with errno. It waits for its reader without limit
 * until streams_hurry is called. From then on it waits for under a second in all, and a second more
 * for each megabyte that the reader takes, and then fails with STREAM_STALLED.
 */
FILE *stream_open_stdout(void);
FILE *stream_open_path(const char *path);
#define STREAM_STALLED ETIME

/* The process has been asked to end. This holds for all threads, and cannot be undone. */
void streams_hurry(void);
bool streams_are_hurried(void);
