#include "collectors/assembly/assembly.h"

#include "base/text.h"

#include <unistd.h>

enum {
    HEADER_BYTES = 4096,
    PE_MAGIC = 0x4550,
    PE32_PLUS = 0x20b,
    CLI_DIRECTORY = 14,
    SECTION_BYTES = 40,
    MOST_METADATA_BYTES = 256 << 20,
};

/* Returns what follows the PE signature; empty if there is none. */
static struct bytes read_headers(int fd, uint64_t file_offset, uint8_t room[HEADER_BYTES])
{
    ssize_t size = pread(fd, room, HEADER_BYTES, (off_t)file_offset);
    struct bytes file = {room, (size_t)MAX(size, 0)};
    struct bytes headers = bytes_from(file, bytes_number(file, 0x3c, 4));
    return size > 2 && memcmp(room, "MZ", 2) == 0 && bytes_number(headers, 0, 4) == PE_MAGIC
               ? bytes_from(headers, 4)
               : (struct bytes){0};
}

bool assembly_is_at(int fd, uint64_t file_offset)
{
    uint8_t room[HEADER_BYTES];
    return read_headers(fd, file_offset, room).size > 0;
}

struct bytes assembly_read(const struct assembly *assembly, uint32_t address, size_t size)
{
    vec_each(section, &assembly->sections) {
        uint32_t within = address - section->address;
        if (address < section->address || within >= section->size)
            continue;
        size = MIN(size, section->size - within);
        uint8_t *bytes = xcalloc(size + 1, 1);
        ssize_t got = pread(assembly->fd, bytes, size,
                            (off_t)(assembly->file_offset + section->offset + within));
        return (struct bytes){bytes, (size_t)MAX(got, 0)};
    }
    return (struct bytes){0};
}

static bool load(struct assembly *assembly, struct error *error)
{
    uint8_t room[HEADER_BYTES];
    struct bytes headers = read_headers(assembly->fd, assembly->file_offset, room);
    struct bytes optional = bytes_from(headers, 20);
    struct bytes sections = bytes_from(optional, bytes_number(headers, 16, 2));
    struct assembly_section section;
    for (size_t i = 0;
         i < bytes_number(headers, 2, 2) &&
         bytes_item(bytes_from(sections, i * SECTION_BYTES + 8), 0, &section, sizeof section);
         i++)
        vec_push(&assembly->sections, section);
    size_t directories = bytes_number(optional, 0, 2) == PE32_PLUS ? 112 : 96;
    struct bytes cli =
        assembly_read(assembly, bytes_number(optional, directories + CLI_DIRECTORY * 8, 4), 16);
    struct bytes metadata = assembly_read(assembly, bytes_number(cli, 8, 4),
                                          MIN(bytes_number(cli, 12, 4), MOST_METADATA_BYTES));
    free((void *)cli.data);
    assembly->metadata_bytes = (uint8_t *)metadata.data;
    if (!metadata_parse(&assembly->metadata, metadata, error))
        return false;
    assembly->name =
        metadata_string(&assembly->metadata, token_of(TABLE_ASSEMBLY, 1), ASSEMBLY_NAME);
    return true;
}

struct assembly *assembly_open(int fd, uint64_t file_offset, struct error *error)
{
    struct assembly *assembly = xcalloc(1, sizeof *assembly);
    assembly->fd = fd;
    assembly->labels = xcalloc(1, sizeof *assembly->labels);
    assembly->file_offset = file_offset;
    assembly->virtuals = xcalloc(1, sizeof *assembly->virtuals);
    if (load(assembly, error))
        return assembly;
    assembly_destroy(assembly);
    return NULL;
}

void assembly_destroy(struct assembly *assembly)
{
    if (!assembly)
        return;
    close(assembly->fd);
    vec_finish(&assembly->sections);
    free(assembly->metadata_bytes);
    table_finish(&assembly->labels->last_by_name);
    table_finish(&assembly->labels->earlier);
    table_finish_freeing(&assembly->labels->by_token);
    table_finish(&assembly->labels->owners);
    free(assembly->labels);
    table_finish(&assembly->virtuals->first_by_name);
    table_finish(&assembly->virtuals->next);
    free(assembly->virtuals);
    free(assembly);
}

bool assembly_name_is_framework(const char *name)
{
    static const char *const patterns[] = {
        "System",      "System.*", "Microsoft.AspNetCore*", "Microsoft.Extensions.*",
        "netstandard", "mscorlib", "Microsoft.Net.Http.*",  "Microsoft.Win32.*",
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (text_glob(patterns[i], name))
            return true;
    return false;
}
