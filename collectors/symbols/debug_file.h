/*
 * Finds the separate files that hold a program's symbols and DWARF. Their names come from the
 * program, so only regular files are opened, and only one of the right build is used. Any thread
 * may call these.
 */
#pragma once

#include "base/progress.h"
#include "collectors/symbols/elf_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* The file whose debug files are looked for. */
struct debug_owner {
    const char *path, *name;
    const char *root; /* the folder that its process sees as "/" */
    bool may_download;
};

/* Looks by build id, then by `.gnu_debuglink`, then on the servers if that gave no DWARF. */
bool debug_file_find(struct elf_file *found, const struct debug_owner *owner,
                     const struct elf_file *file, struct progress *progress);
/* The file that `link`, the content of `.gnu_debugaltlink`, names. */
bool debug_file_find_shared(struct elf_file *found, const struct debug_owner *owner,
                            struct bytes link, struct progress *progress);

/* Maps the ELF file at `path` if `is_wanted` says so, trying the owner's root and then ours. Frees
 * `path`. */
bool debug_file_try(struct elf_file *found, const struct debug_owner *owner, char *path,
                    bool (*is_wanted)(const struct elf_file *file, void *context), void *context);
/* The length of the owner's folder in its path, with the last slash. */
int debug_owner_folder(const struct debug_owner *owner);

/* The symbols that some distributions keep compressed in `.gnu_debugdata`. */
bool debug_file_unpack_mini(struct elf_file *found, const struct elf_file *file);
