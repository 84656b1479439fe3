/*
 * What makes a function "the same" in two runs or builds: its module and name, less the parts that
 * a rebuild changes. Those are a library's version, Rust's hashes and the executable's file name.
 */
#pragma once

#include "snapshot/snapshot.h"

/* These are views into the row's strings, not NUL-terminated. */
struct identity {
    const char *module, *name;
    size_t module_length, name_length;
    bool is_span;
    bool in_executable;
};

struct identity row_identity(const struct row *row, const struct snapshot *snapshot);
/* How much of the symbol tells C++ overloads apart: all but a clone's suffix. 0 for other code. */
size_t row_signature_length(const struct row *row);
/* Sets the modules of the two executables equal if `executables_match`. */
int identity_compare(const struct identity *a, const struct identity *b, bool executables_match);

/*
 * The row of `old` that matches `row` of `now`, or NULL. Of several, the one with the same symbol,
 * or else the most called. It looks at every row, so keep the answer rather than ask for each draw
 * of a long table.
 */
const struct row *snapshot_matching_row(const struct snapshot *old, const struct row *row,
                                        const struct snapshot *now);
