/* Files that perfdash names itself. The caller frees each path that is returned. */
#pragma once

#include "snapshot/snapshot.h"

/* $TMPDIR, or /tmp. */
const char *auto_save_temporary_folder(void);
/* "FOLDER/perfdash-LABEL-redis-server-4182-20261225-100000". `folder` and `label` may be NULL. */
char *auto_save_stem(const char *folder, const char *label, const struct snapshot *snapshot);
/* Saves under a new name in `folder` (NULL: the current one). Returns the full path, or NULL. */
char *auto_save_new_snapshot(const char *folder, const char *label, const struct snapshot *snapshot,
                             struct error *error);
/* For data that would otherwise be lost: tries the current folder, then the temporary ones. */
char *auto_save_anywhere(const char *label, const struct snapshot *snapshot);
/* Creates an empty private file for a program's output, and returns its descriptor or -1. */
int auto_save_create_output(const char *stem, char **path, struct error *error);
