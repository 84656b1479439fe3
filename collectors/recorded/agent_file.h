/*
 * A runtime loads an agent by its path, so for a moment the library is a file in the target's own
 * file system. The target's user controls the paths there. So the file is made and removed with no
 * rights but that user's, and no link leads out of the target's root.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <sys/types.h>

struct agent_file {
    char *path; /* as the target sees it */
    int folder_fd;
    uid_t user;
    gid_t group;
};

/* `folder`, which may be NULL, is tried before the usual temporary ones. */
bool agent_file_create(struct agent_file *file, pid_t pid, const char *folder, struct bytes content,
                       struct error *error);
void agent_file_remove(struct agent_file *file);
