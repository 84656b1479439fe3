#include "collectors/symbols/debug_sections.h"

#include "base/memory.h"
#include "base/stream.h"
#include "collectors/symbols/inflate.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_INFLATED_BYTES (UINT64_C(16) << 30)
#define SCRATCH_FOLDER "/var/tmp"

enum {
    IN_MEMORY_BYTES = 1 << 20,
    /* Compilers' DWARF inflates about fivefold. Beyond this size, a hundredfold is refused. */
    ALWAYS_INFLATED_BYTES = 1 << 30,
    MAX_INFLATION = 100,
    TRIM_BYTES = 16 << 20,
};

static const char *const names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_TYPES] = ".debug_types",
    [DEBUG_ABBREV] = ".debug_abbrev",     [DEBUG_ADDR] = ".debug_addr",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_LOC] = ".debug_loc",           [DEBUG_LOCLISTS] = ".debug_loclists",
    [DEBUG_RANGES] = ".debug_ranges",     [DEBUG_RNGLISTS] = ".debug_rnglists",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_NAMES] = ".debug_names",       [DEBUG_GDB_INDEX] = ".gdb_index",
    [DEBUG_CU_INDEX] = ".debug_cu_index", [DEBUG_FRAME] = ".debug_frame",
};

const char *debug_section_name(enum debug_section section)
{
    return names[section];
}

/* DEBUG_SECTION_COUNT for a section that is not in the set. */
static enum debug_section kind_of(const struct section *section, enum debug_set set)
{
    if (section->header.sh_type == SHT_NOBITS || !section->header.sh_size ||
        section->name[0] != '.')
        return DEBUG_SECTION_COUNT;
    const char *name = section->name + (section->name[1] == 'z' ? 2 : 1);
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        const char *stem = names[kind] + 1;
        size_t length = strlen(stem);
        const char *suffix = set == DEBUG_SET_SPLIT && kind != DEBUG_CU_INDEX ? ".dwo" : "";
        if ((kind == DEBUG_FRAME) == (set == DEBUG_SET_FRAME) && strncmp(name, stem, length) == 0 &&
            strcmp(name + length, suffix) == 0)
            return kind;
    }
    return DEBUG_SECTION_COUNT;
}

/* What a file has of each section. A .dwo file has one `.debug_info` for each type unit. */
struct inventory {
    uint64_t sizes[DEBUG_SECTION_COUNT];
    bool needs_copy[DEBUG_SECTION_COUNT]; /* to inflate it, or to join its parts */
    struct debug_sections stored;
    uint64_t copied_bytes;
    const char *cut_short; /* a section that runs past the end of the file */
};

static struct inventory take_inventory(const struct elf_file *file, enum debug_set set)
{
    struct inventory inventory = {0};
    for (struct section section = {0}; elf_file_next_section(file, &section);) {
        enum debug_section kind = kind_of(&section, set);
        if (kind == DEBUG_SECTION_COUNT)
            continue;
        inventory.needs_copy[kind] |= inventory.sizes[kind] || section_is_compressed(&section);
        inventory.sizes[kind] += MIN(elf_file_inflated_size(file, &section), 1ULL << 40);
        inventory.stored.of[kind] =
            bytes_slice(file->content, section.header.sh_offset, section.header.sh_size);
        if (!inventory.stored.of[kind].size)
            inventory.cut_short = names[kind];
    }
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        inventory.copied_bytes += inventory.needs_copy[kind] ? inventory.sizes[kind] : 0;
    return inventory;
}

bool debug_set_is_in(const struct elf_file *file, enum debug_set set)
{
    for (struct section section = {0}; elf_file_next_section(file, &section);)
        if (kind_of(&section, set) == (set == DEBUG_SET_FRAME ? DEBUG_FRAME : DEBUG_INFO))
            return true;
    return false;
}

uint64_t debug_set_inflated_size(const struct elf_file *file, enum debug_set set)
{
    return take_inventory(file, set).copied_bytes;
}

/* It leaves the target at least half of the disk or the memory that is free. */
static int open_scratch_file(uint64_t size, struct error *error)
{
    const char *folder = secure_getenv("TMPDIR") ?: SCRATCH_FOLDER;
    struct statvfs room;
    int fd = -1;
    if (size > IN_MEMORY_BYTES && statvfs(folder, &room) == 0 &&
        size < room.f_bavail * room.f_frsize / 2)
        fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && size < (uint64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2)
        fd = memfd_create("dwarf", MFD_CLOEXEC);
    if (fd < 0)
        error_fail(error,
                   "it inflates to %" PRIu64 " MB, and neither %s nor memory has the room; "
                   "set TMPDIR to a folder that has",
                   size >> 20, folder);
    return fd;
}

struct copier {
    const struct elf_file *file;
    int fd;
    uint64_t done_bytes, total_bytes;
    const char *name;
    struct progress *progress;
};

static bool write_piece(void *context, struct bytes piece, struct error *error)
{
    struct copier *copier = context;
    if (stream_write_all(copier->fd, piece.data, piece.size) != piece.size)
        return error_system(error, errno, "cannot keep what is inflated");
    if (copier->done_bytes % TRIM_BYTES + piece.size >= TRIM_BYTES)
        elf_file_trim(copier->file);
    copier->done_bytes += piece.size;
    return progress_report(copier->progress,
                           "inflating the debug information of %s: %" PRIu64 " of %" PRIu64 " MB",
                           copier->name, copier->done_bytes >> 20, copier->total_bytes >> 20) ||
           error_fail(error, "interrupted");
}

static bool write_sections(struct copier *copier, const struct inventory *inventory,
                           enum debug_set set, struct error *error)
{
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        for (struct section section = {0};
             inventory->needs_copy[kind] && elf_file_next_section(copier->file, &section);)
            if (kind_of(&section, set) == kind &&
                !section_inflate(copier->file, &section, write_piece, copier, error))
                return false;
    return (copier->done_bytes == copier->total_bytes ||
            error_fail(error, "it changed while it was read")) &&
           write_piece(copier, (struct bytes){(const uint8_t *)"", 1}, error);
}

static bool copy_sections(struct debug_content *content, struct copier *copier,
                          const struct inventory *inventory, enum debug_set set,
                          struct error *error)
{
    uint64_t size = inventory->copied_bytes;
    if (size > MAX_INFLATED_BYTES ||
        size > MAX(ALWAYS_INFLATED_BYTES, copier->file->content.size * MAX_INFLATION))
        return error_fail(error, "it claims to inflate to %" PRIu64 " MB, which is too much",
                          size >> 20);
    copier->fd = open_scratch_file(size, error);
    if (copier->fd < 0)
        return false;
    bool ok = write_sections(copier, inventory, set, error);
    void *mapping = ok ? mmap(NULL, size + 1, PROT_READ, MAP_SHARED, copier->fd, 0) : MAP_FAILED;
    if (ok && mapping == MAP_FAILED)
        ok = error_system(error, errno, "cannot map what was inflated");
    close(copier->fd);
    if (!ok)
        return false;
    content->inflated = (struct bytes){mapping, size + 1};
    uint64_t offset = 0;
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        if (!inventory->needs_copy[kind])
            continue;
        content->sections.of[kind] = bytes_slice(content->inflated, offset, inventory->sizes[kind]);
        offset += inventory->sizes[kind];
    }
    return true;
}

/* libdw hands out strings without seeing that they end, so a zero must follow each section. */
static bool is_followed_by_zero(const struct elf_file *file, struct bytes section)
{
    struct bytes rest = bytes_from(file->content, section.data - file->content.data);
    rest = bytes_from(rest, section.size - 1);
    return rest.size && memchr(rest.data, 0, rest.size);
}

bool debug_content_read(struct debug_content *content, const struct elf_file *file,
                        enum debug_set set, const char *name, struct progress *progress,
                        struct error *error)
{
    struct inventory inventory = take_inventory(file, set);
    *content = (struct debug_content){0};
    if (inventory.cut_short)
        return error_fail(error, "the file ends before its section %s does", inventory.cut_short);
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        if (!inventory.sizes[kind] || inventory.needs_copy[kind])
            continue;
        if (is_followed_by_zero(file, inventory.stored.of[kind]))
            content->sections.of[kind] = inventory.stored.of[kind];
        else {
            inventory.needs_copy[kind] = true;
            inventory.copied_bytes += inventory.sizes[kind];
        }
    }
    struct copier copier = {file, -1, 0, inventory.copied_bytes, name, progress};
    return !inventory.copied_bytes || copy_sections(content, &copier, &inventory, set, error);
}

void debug_content_finish(struct debug_content *content)
{
    if (content->inflated.size)
        munmap((void *)content->inflated.data, content->inflated.size);
    *content = (struct debug_content){0};
}

void debug_content_trim(const struct debug_content *content)
{
    if (content->inflated.size)
        madvise((void *)content->inflated.data, content->inflated.size, MADV_DONTNEED);
}
