/* The mappings of a process, from /proc/PID/maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    uint64_t start, end, offset;
    bool readable, writable, executable, shared;
    bool deleted; /* its file has been */
    dev_t device;
    ino_t inode;
    const char *path; /* or a name such as "[stack]", or ""; valid only during the visit */
};

typedef void mapping_visitor(void *context, const struct mapping *mapping);

/* Visits each, by ascending address. `tid` is any live thread of the process. False, with errno
 * set, if they cannot be read. */
bool memory_map_each(pid_t tid, mapping_visitor *visit, void *context);
