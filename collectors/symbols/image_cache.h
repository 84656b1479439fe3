/* The part of the image cache that reading an address space uses. */
#pragma once

#include "collectors/symbols/space.h"

#include <sys/stat.h>

/* The image of the file with this status, if it is cached and has not been written to since. */
struct image *image_cache_find(struct image_cache *cache, const struct stat *status);
/* Like image_open, but the cache owns the image, and may have it already. */
struct image *image_cache_add(struct image_cache *cache, int fd, const char *path, const char *root,
                              struct error *error);
/* The code that the kernel maps into every process, or NULL. */
struct image *image_cache_vdso(struct image_cache *cache);
