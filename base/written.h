/*
 * The latest bytes that were appended to a file, kept to make good logrotate's `copytruncate`. It
 * copies a file and then empties it, so what is appended between the two is in neither.
 */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

struct written_piece {
    off_t offset;
    char *bytes;
    size_t size;
};

/* Zero is empty. */
struct written {
    VEC(struct written_piece) pieces; /* oldest first */
    size_t size;
};

/* Remembers whole lines that went to `offset`, and forgets the oldest beyond 16 MiB. */
void written_add(struct written *written, off_t offset, const char *lines, size_t size);
void written_finish(struct written *written);

/* The file no longer holds what was written to it. */
bool written_was_truncated(const struct written *written, int fd);
/* Finds the copy of the file, beside `path` and named after it, and returns the lines that it
 * lacks; or NULL if there is no copy. The caller frees them. */
char *written_missing_from_copy(const struct written *written, const char *path, size_t *size);
