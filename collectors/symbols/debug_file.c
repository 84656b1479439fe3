#include "collectors/symbols/debug_file.h"

#include "base/memory.h"
#include "collectors/symbols/debug_sections.h"
#include "collectors/symbols/debuginfod.h"

#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_BUILD_ID_BYTES = 64,
    MAX_MINI_DEBUG_BYTES = 64 << 20,
    MAX_DECODER_BYTES = 128 << 20,
};

#define MAX_CHECKSUM_BYTES (UINT64_C(4) << 30)

struct wanted {
    struct elf_file *file; /* where it goes */
    const struct debug_owner *owner;
    struct bytes build_id;
    uint32_t crc; /* decides only where there is no build id */
};

/* Symbols of another build would put probes inside instructions. */
static bool is_of_build(const struct elf_file *file, void *context)
{
    const struct wanted *wanted = context;
    struct section section;
    if (!elf_file_find_section(file, ".symtab", &section) &&
        !elf_file_find_section(file, ".debug_str", &section))
        return false;
    struct bytes id = elf_file_build_id(file);
    if (wanted->build_id.size)
        return id.size == wanted->build_id.size &&
               memcmp(id.data, wanted->build_id.data, id.size) == 0;
    return file->content.size <= MAX_CHECKSUM_BYTES &&
           lzma_crc32(file->content.data, file->content.size, 0) == wanted->crc;
}

/* Takes over `fd`, which may be -1. */
static bool try_descriptor(struct elf_file *found, int fd,
                           bool (*is_wanted)(const struct elf_file *file, void *context),
                           void *context)
{
    if (fd < 0)
        return false;
    if (elf_file_map(found, fd, NULL) && !is_wanted(found, context))
        elf_file_finish(found);
    close(fd);
    return found->elf != NULL;
}

bool debug_file_try(struct elf_file *found, const struct debug_owner *owner, char *path,
                    bool (*is_wanted)(const struct elf_file *file, void *context), void *context)
{
    bool ok = try_descriptor(found, open_regular_file(owner->root, path), is_wanted, context) ||
              try_descriptor(found, open_regular_file(NULL, path), is_wanted, context);
    free(path);
    return ok;
}

int debug_owner_folder(const struct debug_owner *owner)
{
    return (int)(basename(owner->path) - owner->path);
}

static bool try_path(struct wanted *wanted, char *path)
{
    return debug_file_try(wanted->file, wanted->owner, path, is_of_build, wanted);
}

struct build_id_text {
    char hex[2 * MAX_BUILD_ID_BYTES + 1]; /* empty if the id is of no use */
};

static struct build_id_text text_of(struct bytes id)
{
    struct build_id_text text = {0};
    for (size_t i = 0; id.size >= 2 && id.size <= MAX_BUILD_ID_BYTES && i < id.size; i++)
        snprintf(text.hex + 2 * i, 3, "%02x", id.data[i]);
    return text;
}

static bool try_build_id(struct wanted *wanted)
{
    struct build_id_text id = text_of(wanted->build_id);
    return id.hex[0] &&
           try_path(wanted, xprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id.hex, id.hex + 2));
}

static bool try_debug_link(struct wanted *wanted, struct bytes link)
{
    const char *name = bytes_string(link, 0);
    if (!name || strchr(name, '/'))
        return false;
    wanted->crc = (uint32_t)bytes_number(link, (strlen(name) + 4) & ~(size_t)3, 4);
    const char *path = wanted->owner->path;
    int folder = debug_owner_folder(wanted->owner);
    return try_path(wanted, xprintf("%.*s%s", folder, path, name)) ||
           try_path(wanted, xprintf("%.*s.debug/%s", folder, path, name)) ||
           try_path(wanted, xprintf(DEBUG_FOLDER "/%.*s%s", folder, path, name));
}

/* What it downloads takes the place of what was found before. */
static bool try_servers(struct wanted *wanted, struct progress *progress)
{
    struct build_id_text id = text_of(wanted->build_id);
    if (!wanted->owner->may_download || !id.hex[0])
        return false;
    struct elf_file file = {0};
    int fd = download_debug_file(id.hex, wanted->owner->name, progress);
    if (!try_descriptor(&file, fd, is_of_build, wanted))
        return false;
    elf_file_finish(wanted->file);
    *wanted->file = file;
    return true;
}

bool debug_file_find(struct elf_file *found, const struct debug_owner *owner,
                     const struct elf_file *file, struct progress *progress)
{
    struct wanted wanted = {found, owner, .build_id = elf_file_build_id(file)};
    if (!try_build_id(&wanted))
        try_debug_link(&wanted, elf_file_named_bytes(file, ".gnu_debuglink"));
    if (!debug_set_is_in(file, DEBUG_SET_UNITS) && !debug_set_is_in(found, DEBUG_SET_UNITS))
        try_servers(&wanted, progress);
    return found->elf != NULL;
}

bool debug_file_find_shared(struct elf_file *found, const struct debug_owner *owner,
                            struct bytes link, struct progress *progress)
{
    const char *path = bytes_string(link, 0);
    if (!path)
        return false;
    struct wanted wanted = {found, owner, .build_id = bytes_from(link, strlen(path) + 1)};
    int folder = path[0] == '/' ? 0 : debug_owner_folder(owner);
    /* A relative path starts from the debug file, but leads to this folder of the debug tree. */
    const char *in_tree = strstr(path, "/.dwz/");
    return wanted.build_id.size &&
           (try_build_id(&wanted) ||
            try_path(&wanted, xprintf("%.*s%s", folder, owner->path, path)) ||
            (in_tree && try_path(&wanted, xprintf(DEBUG_FOLDER "%s", in_tree))) ||
            try_servers(&wanted, progress));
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

bool debug_file_unpack_mini(struct elf_file *found, const struct elf_file *file)
{
    struct bytes packed = elf_file_named_bytes(file, ".gnu_debugdata");
    size_t size = 0;
    uint8_t *buffer = packed.size ? inflate_xz(packed, &size) : NULL;
    return buffer && elf_file_adopt(found, buffer, size);
}
