#include "collectors/symbols/unit_reader.h"

#include "base/table.h"
#include "collectors/symbols/split_unit.h"

#include <dwarf.h>

enum {
    MAX_LINE_TABLE_BYTES = 32 << 20, /* libdw can take a hundred times as much to decode it */
};

struct opened {
    struct split_unit *unit; /* NULL if it cannot be read */
    Dwarf_Die entry;
    char *failure;
};

struct unit_reader {
    const struct debug_data *data;
    struct debug_view main, shared;
    struct table split_units; /* a skeleton's offset to its `struct opened` */
};

struct unit_reader *unit_reader_create(const struct debug_data *data)
{
    struct unit_reader *reader = xcalloc(1, sizeof *reader);
    reader->data = data;
    debug_view_init(&reader->main, &data->main.content.sections);
    struct debug_sections shared = data->shared.content.sections;
    /* dwz may move out nothing but strings, and libdw refuses a file that has only those. */
    if (!shared.of[DEBUG_INFO].size)
        shared.of[DEBUG_INFO] = (struct bytes){(const uint8_t *)"", 1};
    if (reader->main.dwarf && data->shared.file.elf && debug_view_init(&reader->shared, &shared))
        dwarf_setalt(reader->main.dwarf, reader->shared.dwarf);
    /* To reach a unit, libdw reads all headers before it, and would keep their pages in memory. */
    uint64_t tally = 0;
    vec_each(unit, &data->units) {
        Dwarf_Die entry;
        dwarf_offdie(reader->main.dwarf, unit->entry_offset, &entry);
        debug_data_count_read(data, &tally, unit->size);
    }
    return reader;
}

static void opened_destroy(struct opened *opened)
{
    if (!opened)
        return;
    split_unit_destroy(opened->unit);
    free(opened->failure);
    free(opened);
}

void unit_reader_destroy(struct unit_reader *reader)
{
    if (!reader)
        return;
    table_each(entry, &reader->split_units)
        opened_destroy(entry->value);
    table_finish(&reader->split_units);
    debug_view_finish(&reader->main);
    debug_view_finish(&reader->shared);
    free(reader);
}

bool unit_reader_skeleton(struct unit_reader *reader, const struct debug_unit *unit,
                          Dwarf_Die *entry)
{
    struct bytes lines =
        bytes_from(reader->data->main.content.sections.of[DEBUG_LINE], unit->lines);
    uint64_t size = bytes_number(lines, 0, 4);
    size = size == DWARF3_LENGTH_64_BIT ? bytes_number(lines, 4, 8) : size;
    return size <= MAX_LINE_TABLE_BYTES &&
           dwarf_offdie(reader->main.dwarf, unit->entry_offset, entry);
}

bool unit_reader_open(struct unit_reader *reader, const struct debug_unit *unit, Dwarf_Die *entry,
                      struct error *error)
{
    if (!unit_reader_skeleton(reader, unit, entry)) {
        error_fail(error, "the line table of a unit is damaged, or larger than %d MB",
                   MAX_LINE_TABLE_BYTES >> 20);
        return debug_data_blame(reader->data, error);
    }
    if (!unit->dwo_name)
        return true;
    struct opened *opened = table_get_or_add(&reader->split_units, unit->offset, sizeof *opened);
    if (!opened->unit && !opened->failure) {
        struct error failure = {0};
        opened->entry = *entry;
        opened->unit = split_unit_create(reader->data, unit, &opened->entry, &failure);
        opened->failure = opened->unit ? NULL : xstrdup(failure.message);
    }
    *entry = opened->entry;
    if (opened->unit)
        return true;
    error_fail(error, "%s", opened->failure);
    return debug_data_blame(reader->data, error);
}

void unit_reader_close(struct unit_reader *reader, const struct debug_unit *unit)
{
    opened_destroy(table_remove(&reader->split_units, unit->offset));
}
