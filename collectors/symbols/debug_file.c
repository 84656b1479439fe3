/* Finds the separate file that holds an image's symbols and DWARF. Only local files are used. */
#include "collectors/symbols/image_private.h"

#include <lzma.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_BUILD_ID_BYTES = 64,
    MAX_MINI_DEBUG_BYTES = 64 << 20,
    MAX_DECODER_BYTES = 128 << 20,
};

#define MAX_CHECKSUM_BYTES (UINT64_C(4) << 30)
#define DEBUG_FOLDER "/usr/lib/debug"

struct wanted {
    struct elf_file *file; /* where it goes */
    struct bytes build_id;
    uint32_t crc; /* decides only where there is no build id */
};

/* Symbols of another build would put probes inside instructions. */
static bool is_wanted(const struct elf_file *file, const struct wanted *wanted)
{
    struct bytes id = elf_file_build_id(file);
    if (wanted->build_id.size)
        return id.size == wanted->build_id.size &&
               memcmp(id.data, wanted->build_id.data, id.size) == 0;
    return file->content.size <= MAX_CHECKSUM_BYTES &&
           lzma_crc32(file->content.data, file->content.size, 0) == wanted->crc;
}

/* Looks under the target's root, then under ours. Frees `path`. */
static bool try_path(struct image *image, const struct wanted *wanted, char *path)
{
    struct elf_file *file = wanted->file;
    const char *roots[] = {image->root, NULL};
    for (size_t i = 0; i < COUNT_OF(roots) && !file->elf; i++) {
        int fd = open_regular_file(roots[i], path);
        if (fd < 0)
            continue;
        struct section section;
        if (elf_file_map(file, fd, NULL) &&
            !((elf_file_find_section(file, ".symtab", &section) ||
               elf_file_find_section(file, ".debug_str", &section)) &&
              is_wanted(file, wanted)))
            elf_file_finish(file);
        close(fd);
    }
    free(path);
    return file->elf != NULL;
}

static bool try_build_id(struct image *image, const struct wanted *wanted)
{
    struct bytes id = wanted->build_id;
    if (id.size < 2 || id.size > MAX_BUILD_ID_BYTES)
        return false;
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    for (size_t i = 0; i < id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
    return try_path(image, wanted, xprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static bool try_debug_link(struct image *image, struct wanted *wanted)
{
    struct bytes link = elf_file_named_bytes(&image->file, ".gnu_debuglink");
    const char *name = bytes_string(link, 0);
    if (!name || strchr(name, '/'))
        return false;
    wanted->crc = (uint32_t)bytes_number(link, (strlen(name) + 4) & ~(size_t)3, 4);
    const char *path = image->path;
    int folder = (int)(basename(path) - path);
    return try_path(image, wanted, xprintf("%.*s%s", folder, path, name)) ||
           try_path(image, wanted, xprintf("%.*s.debug/%s", folder, path, name)) ||
           try_path(image, wanted, xprintf(DEBUG_FOLDER "/%.*s%s", folder, path, name));
}

const struct elf_file *image_debug_file(struct image *image)
{
    if (!image->loaded.debug_file) {
        image->loaded.debug_file = true;
        struct wanted wanted = {.file = &image->debug_file,
                                .build_id = elf_file_build_id(&image->file)};
        if (!try_build_id(image, &wanted))
            try_debug_link(image, &wanted);
    }
    return image->debug_file.elf ? &image->debug_file : NULL;
}

const struct elf_file *image_shared_debug_file(struct image *image, struct bytes link)
{
    const char *path = bytes_string(link, 0);
    if (!path)
        return NULL;
    struct wanted wanted = {.file = &image->shared_debug_file,
                            .build_id = bytes_from(link, strlen(path) + 1)};
    int folder = path[0] == '/' ? 0 : (int)(basename(image->path) - image->path);
    /* A relative path starts from the debug file, but leads to this folder of the debug tree. */
    const char *in_tree = strstr(path, "/.dwz/");
    bool found = wanted.build_id.size &&
                 (try_build_id(image, &wanted) ||
                  try_path(image, &wanted, xprintf("%.*s%s", folder, image->path, path)) ||
                  (in_tree && try_path(image, &wanted, xprintf(DEBUG_FOLDER "%s", in_tree))));
    return found ? wanted.file : NULL;
}

static uint8_t *inflate_xz(struct bytes packed, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    uint8_t *buffer = NULL;
    for (size_t capacity = 1 << 16; status == LZMA_OK && capacity <= MAX_MINI_DEBUG_BYTES;
         capacity *= 2) {
        buffer = xrealloc(buffer, capacity, 1);
        stream.next_out = buffer + stream.total_out;
        stream.avail_out = capacity - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return buffer;
    free(buffer);
    return NULL;
}

const struct elf_file *image_mini_debug_file(struct image *image)
{
    if (!image->loaded.mini_debug_file) {
        image->loaded.mini_debug_file = true;
        struct bytes packed = elf_file_named_bytes(&image->file, ".gnu_debugdata");
        size_t size = 0;
        uint8_t *buffer = packed.size ? inflate_xz(packed, &size) : NULL;
        if (buffer)
            elf_file_adopt(&image->mini_debug_file, buffer, size);
    }
    return image->mini_debug_file.elf ? &image->mini_debug_file : NULL;
}
