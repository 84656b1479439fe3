/* The dashboard on saved snapshots, for `view` and `diff`. */
#pragma once

#include "cli/common/options.h"
#include "snapshot/snapshot.h"

struct viewed_file {
    const char *path;
    const struct snapshot *snapshot;
};

/* Returns when the user quits. `old` is what to compare with, or NULL. */
bool viewer_run(const struct arguments *arguments, const struct viewed_file *file,
                const struct viewed_file *old, struct error *error);
