/* Snapshots as JSON, version 1. docs/snapshot.schema.json describes the file. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

#define SNAPSHOT_FORMAT "perfdash-snapshot"

enum {
    SNAPSHOT_VERSION = 1,
    SNAPSHOT_MAX_BYTES = 256 << 20,
    SNAPSHOT_MAX_DEPTH = 64,       /* of arrays and objects in one another */
    SNAPSHOT_MAX_ITEMS = 1000000,  /* in a list at the top level, such as "functions" */
    SNAPSHOT_MAX_VALUES = 2000000, /* in one of those items */
    SNAPSHOT_MAX_TREE_DEPTH = 1024,
};

/* A file_writer whose context is a `const struct snapshot *`: for file_save and file_save_new.
 * What would be too large to read back is trimmed, with a note: see json_fit.h. */
bool snapshot_write_json(FILE *stream, const void *snapshot, struct error *error);
/* The same with another limit than SNAPSHOT_MAX_BYTES. */
bool snapshot_write_json_within(FILE *stream, const struct snapshot *snapshot, size_t limit_bytes,
                                struct error *error);
/* One line of JSON with the figures of the time since `before`, which may be NULL. */
void snapshot_write_json_line(FILE *stream, const struct snapshot *now,
                              const struct snapshot *before);

/* Reads a file, or stdin for "-". Failures are ERROR_USAGE, and name the file and the place. */
const struct snapshot *snapshot_load(const char *path, struct error *error);
/* The same for UTF-8 text in memory. */
const struct snapshot *snapshot_parse(const char *text, size_t size, struct error *error);
