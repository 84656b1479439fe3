/*
 * Files that overlayfs has copied up. A change to a file of a lower layer, even chmod or a new hard
 * link, copies it to the upper layer. From then on the kernel puts new probes on the copy, while
 * processes that mapped the file earlier still run the lower one. Those need probes on that file.
 */
#pragma once

#include "base/table.h"
#include "collectors/symbols/image.h"

#include <sys/types.h>

/* Zeroed is empty. */
struct lower_files {
    struct table by_image;
};

void lower_files_finish(struct lower_files *files);

/* The lower file of an image that has been copied up, if it can be opened and has the same code;
 * otherwise -1. `files` owns the descriptor. `tid` is a thread that sees the image's mount. */
int lower_files_get(struct lower_files *files, struct image *image, pid_t tid);

bool image_is_on_overlay(const struct image *image);
