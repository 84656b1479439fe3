/* The images that are open: one for each file (device and inode), however many processes map it. */
#pragma once

#include "collectors/symbols/image.h"

#include <sys/stat.h>

struct image_cache;

struct image_cache *image_cache_create(void);
void image_cache_destroy(struct image_cache *cache);

/* The image of the file at `path`, which may be a symbolic link. */
struct image *image_cache_open(struct image_cache *cache, const char *path, struct error *error);
/* image_trim for every image. */
void image_cache_trim(struct image_cache *cache);

/* Its images download no debug file, even if the user has allowed that. */
void image_cache_stay_local(struct image_cache *cache);
/* From now on its thread has urgent work besides, and waits for DWARF only where it is asked for.
 */
void image_cache_hurry(struct image_cache *cache);
/*
 * For a hurried cache, calls `work`, which looks things up in the images and keeps nothing.
 * Whatever it needs of their DWARF is downloaded, loaded and searched on another thread. True if
 * all of that is done, so that the same work will not wait. Otherwise call this again later.
 */
bool image_cache_rehearse(struct image_cache *cache, void (*work)(void *context), void *context);

/* The image of the file with this status, if it is cached and has not been written to since. */
struct image *image_cache_find(struct image_cache *cache, const struct stat *status);
/* Like image_open, but the cache owns the image, and may have it already. */
struct image *image_cache_add(struct image_cache *cache, int fd, const char *path, const char *root,
                              struct error *error);
/* The code that the kernel maps into every process, or NULL. */
struct image *image_cache_vdso(struct image_cache *cache);
