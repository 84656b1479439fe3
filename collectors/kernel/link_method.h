/* The two ways in which the kernel can attach a BPF program to a uprobe. */
#pragma once

enum link_method {
    LINK_MULTI, /* one `uprobe_multi` link for all sites in a file */
    LINK_PERF,  /* one perf event for each site: for older kernels */
};

/* The attach type that a program needs at load time for LINK_MULTI. */
enum {
    LINK_MULTI_ATTACH_TYPE = 48
};
