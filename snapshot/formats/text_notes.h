/* The remarks below the tables of a text report: notes, calls that did not finish, and losses. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/*
 * Writes what is new since `before`, which may be NULL, about the snapshot, its events and `rows`.
 * A row's notes come again with its first calls, as it may not have been shown until then. A note
 * that many rows share is written once, with their names.
 */
void text_write_remarks(FILE *stream, const struct snapshot *now, const struct snapshot *before,
                        const struct row *const *rows, size_t row_count);
