/* The inside of a link, which links.c builds and closer.c takes apart. */
#pragma once

#include "base/vec.h"
#include "collectors/kernel/link_method.h"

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
