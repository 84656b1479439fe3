#include "collectors/symbols/image_cache.h"

#include "base/stream.h"
#include "collectors/symbols/image_private.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

struct cached {
    struct image *image;
    struct timespec modified;
    off_t size;
    uint64_t fingerprint;
};

struct image_cache {
    struct table by_file;
    VEC(struct image *) images; /* also those of files that were written over since */
    struct image *vdso;
    struct debug_policy policy;
};

struct image_cache *image_cache_create(void)
{
    return xcalloc(1, sizeof(struct image_cache));
}

void image_cache_destroy(struct image_cache *cache)
{
    if (!cache)
        return;
    vec_each(image, &cache->images)
        image_destroy(*image);
    vec_finish(&cache->images);
    table_finish_freeing(&cache->by_file);
    image_destroy(cache->vdso);
    free(cache);
}

void image_cache_trim(struct image_cache *cache)
{
    vec_each(image, &cache->images)
        image_trim(*image);
}

void image_cache_stay_local(struct image_cache *cache)
{
    cache->policy.stays_local = true;
}

void image_cache_hurry(struct image_cache *cache)
{
    /* While there is time, for the names of their frames. */
    vec_each(image, &cache->images)
        if (image_may_download(*image))
            image_debug_file(*image);
    cache->policy.is_hurried = true;
}

bool image_cache_rehearse(struct image_cache *cache, void (*work)(void *context), void *context)
{
    struct debug_policy *policy = &cache->policy;
    if (!policy->is_hurried)
        return true;
    vec_each(image, &cache->images)
        if (debug_info_is_busy((*image)->debug_info))
            return false;
    policy->is_rehearsing = true;
    policy->has_put_off = false;
    vec_each(image, &cache->images)
        image_catch_up_on_download(*image);
    if (!policy->has_put_off)
        work(context);
    policy->is_rehearsing = false;
    return !policy->has_put_off;
}

/* An image keeps its file open, so no other file can take over these numbers. */
static uint64_t file_key(const struct stat *status)
{
    return hash_number(hash_number(0, status->st_dev), status->st_ino);
}

/* Tells a file that was only touched from one that was written over. 0 if there is no telling. */
static uint64_t fingerprint(struct image *image)
{
    struct bytes id = elf_file_build_id(&image->file);
    if (!id.size)
        id = elf_file_named_bytes(&image->file, ".note.go.buildid");
    uint64_t hash = 0;
    for (size_t i = 0; i < MIN(id.size, 256); i++)
        hash = hash_number(hash, id.data[i] + 1);
    image_trim(image);
    return hash;
}

struct image *image_cache_find(struct image_cache *cache, const struct stat *status)
{
    const struct cached *cached = table_get(&cache->by_file, file_key(status));
    bool unchanged = cached && cached->size == status->st_size &&
                     cached->modified.tv_sec == status->st_mtim.tv_sec &&
                     cached->modified.tv_nsec == status->st_mtim.tv_nsec;
    return unchanged ? cached->image : NULL;
}

struct image *image_cache_add(struct image_cache *cache, int fd, const char *path, const char *root,
                              struct error *error)
{
    struct stat status = {0};
    struct image *image = fstat(fd, &status) == 0 ? image_cache_find(cache, &status) : NULL;
    if (image) {
        close(fd);
        return image;
    }
    image = image_open(fd, path, root, error);
    if (!image)
        return NULL;
    image->policy = &cache->policy;
    struct cached *cached = table_get(&cache->by_file, file_key(&status));
    if (!cached) {
        cached = xcalloc(1, sizeof *cached);
        table_put(&cache->by_file, file_key(&status), cached);
    }
    uint64_t print = fingerprint(image);
    if (print && print == cached->fingerprint && cached->size == status.st_size) {
        image_destroy(image);
        image = cached->image;
    } else {
        vec_push(&cache->images, image);
    }
    *cached = (struct cached){image, status.st_mtim, status.st_size, print};
    return image;
}

struct image *image_cache_open(struct image_cache *cache, const char *path, struct error *error)
{
    int fd = open_regular_file(NULL, path);
    if (fd < 0) {
        error_usage(error, "cannot open %s: %s", path,
                    errno == ENOEXEC ? "it is not a regular file" : strerror(errno));
        return NULL;
    }
    char *real_path = realpath(path, NULL);
    struct image *image = image_cache_add(cache, fd, real_path ? real_path : path, "/", error);
    free(real_path);
    return image;
}

/* Every 64-bit process has the same vDSO, so ours stands for the target's. */
struct image *image_cache_vdso(struct image_cache *cache)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (cache->vdso || !header)
        return cache->vdso;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (stream_write_all(fd, header, size) == size)
        cache->vdso = image_open(fd, "[vdso]", "/", NULL);
    else
        close(fd);
    return cache->vdso;
}
