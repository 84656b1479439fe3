#include "collectors/symbols/split_unit.h"

#include "collectors/symbols/split_file.h"

#include <dwarf.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_SKELETON_BYTES = 16 << 10,
    MAX_SKELETON_ATTRIBUTES = 256,
    MAX_UNIT_STRING_BYTES = 256 << 20,
};

struct buffer VEC_OF(uint8_t);

struct split_unit {
    struct debug_view view;
    struct buffer info, abbreviations; /* of the skeleton's copy */
};

static void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vec_push(buffer, ((const uint8_t *)bytes)[i]);
}

static void put_number(struct buffer *buffer, uint64_t number, size_t size)
{
    put_bytes(buffer, &number, size);
}

/* As a signed LEB128 number. One that is not negative reads the same as an unsigned one. */
static void put_varint(struct buffer *buffer, int64_t number)
{
    for (; number >= 0x40 || number < -0x40; number >>= 7)
        vec_push(buffer, (uint8_t)(number | 0x80));
    vec_push(buffer, (uint8_t)(number & 0x7f));
}

static struct bytes bytes_of(const struct buffer *buffer)
{
    return (struct bytes){buffer->items, buffer->count};
}

/* The skeleton's own attributes, after a name of ours: libdw takes the first that it finds. */
static void write_abbreviation(struct buffer *buffer, Dwarf_Die *entry)
{
    const uint8_t head[] = {1, DW_TAG_compile_unit, DW_CHILDREN_no, DW_AT_dwo_name, DW_FORM_string};
    put_bytes(buffer, head, sizeof head);
    unsigned name = 0, form = 0;
    Dwarf_Sword constant = 0;
    for (size_t i = 0;
         i < MAX_SKELETON_ATTRIBUTES && dwarf_tag(entry) != DW_TAG_invalid &&
         dwarf_getabbrevattr_data(entry->abbrev, i, &name, &form, &constant, NULL) == 0;
         i++) {
        put_varint(buffer, name);
        put_varint(buffer, form);
        if (form == DW_FORM_implicit_const)
            put_varint(buffer, constant);
    }
    put_number(buffer, 0, 3);
}

static void write_skeleton(struct buffer *buffer, const struct debug_data *data,
                           const struct debug_unit *skeleton, Dwarf_Die *entry, const char *path)
{
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    dwarf_cu_info(entry->cu, &version, NULL, NULL, NULL, NULL, &address_size, NULL);
    if (skeleton->offset_size == 8)
        put_number(buffer, DWARF3_LENGTH_64_BIT, 4);
    put_number(buffer, 0, skeleton->offset_size);
    size_t length_end = buffer->count;
    put_number(buffer, version, 2);
    if (version >= 5)
        put_bytes(buffer, (uint8_t[]){DW_UT_skeleton, address_size}, 2);
    put_number(buffer, 0, skeleton->offset_size);
    put_number(buffer, version >= 5 ? skeleton->dwo_id : address_size, version >= 5 ? 8 : 1);
    put_varint(buffer, 1);
    put_bytes(buffer, path, strlen(path) + 1);

    struct bytes values =
        bytes_slice(data->main.content.sections.of[DEBUG_INFO], skeleton->entry_offset,
                    skeleton->offset + skeleton->size - skeleton->entry_offset);
    uint64_t code = 0;
    bytes_take_varint(&values, &code);
    put_bytes(buffer, values.data, MIN(values.size, MAX_SKELETON_BYTES));
    put_number(buffer, 0, 1);
    uint64_t length = buffer->count - length_end;
    memcpy(buffer->items + length_end - skeleton->offset_size, &length, skeleton->offset_size);
}

/* The units of a package share their strings. This unit's copy gets only those that it uses. */
static int write_packaged_dwo(const struct split_file *file)
{
    struct debug_sections sections = file->sections;
    struct bytes old_offsets = split_file_string_offsets(file);
    size_t size = split_file_offset_size(file);
    struct buffer offsets = {0}, strings = {0};
    put_bytes(&offsets, sections.of[DEBUG_STR_OFFSETS].data,
              sections.of[DEBUG_STR_OFFSETS].size - old_offsets.size);
    for (size_t at = 0; at < old_offsets.size && strings.count < MAX_UNIT_STRING_BYTES;
         at += size) {
        const char *text =
            bytes_string(sections.of[DEBUG_STR], bytes_number(old_offsets, at, size)) ?: "";
        put_number(&offsets, strings.count, size);
        put_bytes(&strings, text, strlen(text) + 1);
    }
    sections.of[DEBUG_STR_OFFSETS] = bytes_of(&offsets);
    sections.of[DEBUG_STR] = bytes_of(&strings);
    int fd = debug_sections_as_dwo(&sections);
    vec_finish(&offsets);
    vec_finish(&strings);
    return fd;
}

static bool join(struct split_unit *unit, const struct debug_data *data,
                 const struct debug_unit *skeleton, Dwarf_Die *entry, int dwo_fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", dwo_fd);
    write_abbreviation(&unit->abbreviations, entry);
    write_skeleton(&unit->info, data, skeleton, entry, path);
    struct debug_sections sections = data->main.content.sections;
    sections.of[DEBUG_INFO] = bytes_of(&unit->info);
    sections.of[DEBUG_ABBREV] = bytes_of(&unit->abbreviations);
    sections.of[DEBUG_TYPES] = (struct bytes){0};
    Dwarf_CU *copy = NULL;
    uint8_t type = 0;
    return debug_view_init(&unit->view, &sections) &&
           dwarf_get_units(unit->view.dwarf, NULL, &copy, NULL, &type, NULL, entry) == 0 &&
           type == DW_UT_skeleton && entry->addr;
}

struct split_unit *split_unit_create(const struct debug_data *data,
                                     const struct debug_unit *skeleton, Dwarf_Die *entry,
                                     struct error *error)
{
    struct split_file file;
    struct split_unit *unit = NULL;
    if (split_file_open(&file, data, skeleton, error)) {
        int fd =
            file.is_in_package ? write_packaged_dwo(&file) : debug_sections_as_dwo(&file.sections);
        unit = xcalloc(1, sizeof *unit);
        if (fd < 0 || !join(unit, data, skeleton, entry, fd)) {
            error_fail(error, "%.200s is damaged", basename(skeleton->dwo_name));
            split_unit_destroy(unit);
            unit = NULL;
        }
        if (fd >= 0)
            close(fd);
    }
    split_file_finish(&file);
    return unit;
}

void split_unit_destroy(struct split_unit *unit)
{
    if (!unit)
        return;
    debug_view_finish(&unit->view);
    vec_finish(&unit->info);
    vec_finish(&unit->abbreviations);
    free(unit);
}
