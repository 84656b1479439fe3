#include "collectors/symbols/mapped_file.h"

#include "base/memory.h"
#include "collectors/symbols/elf_file.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* For one file, overlayfs and btrfs give one device number in `maps` and another to stat. */
static bool is_mapped_file(int fd, const struct mapping *mapping)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0 || status.st_ino != mapping->inode)
        return false;
    return status.st_dev == mapping->device ||
           (fstatfs(fd, &system) == 0 &&
            (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC));
}

/* Following `map_files` takes CAP_CHECKPOINT_RESTORE. Without it, any way to the same inode will
 * do. */
int mapped_file_open(pid_t tid, const struct mapping *mapping)
{
    char link[96], root[32], executable[32];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->end);
    snprintf(root, sizeof root, "/proc/%d/root", tid);
    snprintf(executable, sizeof executable, "/proc/%d/exe", tid);
    int fd = open_regular_file(NULL, link);
    const char *places[][2] = {{NULL, executable}, {root, mapping->path}, {NULL, mapping->path}};
    for (size_t i = 0; fd < 0 && i < COUNT_OF(places); i++) {
        fd = open_regular_file(places[i][0], places[i][1]);
        if (fd >= 0 && !is_mapped_file(fd, mapping)) {
            close(fd);
            fd = -1;
        }
    }
    return fd;
}
