/* The inside of a link, which links.c builds and closer.c takes apart. */
#pragma once

#include "base/vec.h"
#include "collectors/kernel/links.h"

/* One BPF link of the kernel's. Its descriptor is close-on-exec. */
struct link_part {
    int fd;
    enum link_method method;
    /* The processor time that placing it took. Removing it takes about as much: for each site, both
     * visit every process that maps the file. */
    int64_t work_ns;
};

struct link {
    VEC(struct link_part) parts;
};

/* Whether the kernel has `uprobe_multi` links that follow every thread of a process. `program_fd`
 * was loaded for LINK_MULTI. Nothing is attached, so there is nothing to wait for. */
bool link_multi_is_sound(int program_fd);
/* The kernel's number for uprobe perf events, or -1. */
int link_perf_event_type(struct error *error);
