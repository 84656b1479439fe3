/*
 * Files written for the user. A save is atomic and private: readers see the old file or the whole
 * new one, with mode 0600, owned by the calling user under sudo.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

/* Who ran sudo. False if perfdash is not root through sudo. */
bool file_calling_user(uid_t *uid, gid_t *gid);

/* Writes the content to `stream`. Write errors need no check here: file_save finds them. */
typedef bool file_writer(FILE *stream, const void *context, struct error *error);

/* Replaces `path`; on failure the old file stays. "-" is stdout. A device or pipe is written to,
 * not replaced, and its reader is waited for as base/stream.h says. */
bool file_save(const char *path, file_writer *write, const void *context, struct error *error);
/* Saves under a name that is not taken: STEM+SUFFIX, or else STEM-2+SUFFIX and so on. Returns the
 * name, which the caller frees, or NULL. */
char *file_save_new(const char *stem, const char *suffix, file_writer *write, const void *context,
                    struct error *error);
/* Tells whether file_save could write `path`, and leaves nothing behind. */
bool file_check_writable(const char *path, struct error *error);

/* The whole of a file, with a NUL after it; "-" is stdin. Refuses more than `limit_bytes`. The
 * caller frees it. `size` may be NULL. */
char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error);
/* Like file_read for text as editors save it: gives UTF-8 without a byte-order mark, from
 * UTF-8 or from UTF-16 that has one. Failures are ERROR_USAGE. */
char *file_read_text(const char *path, size_t limit_bytes, size_t *size, struct error *error);
