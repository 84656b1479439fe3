#include "collectors/symbols/split_file.h"

#include "collectors/symbols/abbreviations.h"

#include <dwarf.h>

enum {
    INDEX_HEADER_BYTES = 16,
    MAX_INDEX_COLUMNS = 16,
    MAX_INDEX_PROBES = 256,
};

/* `.debug_cu_index`: a hash table of unit ids, and a row of offsets and one of sizes for each. */
struct package_index {
    uint64_t version, column_count, unit_count, slot_count;
    struct bytes ids, rows, columns;
};

static struct package_index read_index(struct bytes bytes)
{
    struct package_index index = {
        .version = bytes_number(bytes, 0, 2),
        .column_count = bytes_number(bytes, 4, 4),
        .unit_count = bytes_number(bytes, 8, 4),
        .slot_count = bytes_number(bytes, 12, 4),
        .ids = bytes_from(bytes, INDEX_HEADER_BYTES),
    };
    index.rows = bytes_from(index.ids, 8 * index.slot_count);
    index.columns = bytes_from(index.rows, 4 * index.slot_count);
    return index;
}

/* Rows count from 1. */
static uint64_t find_row(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slot_count - 1, slot = id & mask;
    for (int i = 0; index->slot_count && i < MAX_INDEX_PROBES; i++) {
        uint64_t row = bytes_number(index->rows, 4 * slot, 4);
        if (!row || bytes_number(index->ids, 8 * slot, 8) == id)
            return row;
        slot = (slot + (((id >> 32) & mask) | 1)) & mask;
    }
    return 0;
}

/* Version 2 is GNU's form for DWARF 4. */
static enum debug_section section_of_column(uint64_t column, uint64_t version)
{
    switch (column) {
    case DW_SECT_INFO:
        return DEBUG_INFO;
    case DW_SECT_ABBREV:
        return DEBUG_ABBREV;
    case DW_SECT_LINE:
        return DEBUG_LINE;
    case DW_SECT_LOCLISTS:
        return version == 2 ? DEBUG_LOC : DEBUG_LOCLISTS;
    case DW_SECT_STR_OFFSETS:
        return DEBUG_STR_OFFSETS;
    case DW_SECT_RNGLISTS:
        return version == 2 ? DEBUG_SECTION_COUNT : DEBUG_RNGLISTS;
    default:
        return DEBUG_SECTION_COUNT;
    }
}

static bool find_in_package(struct split_file *file, const struct debug_sections *package,
                            uint64_t id)
{
    struct package_index index = read_index(package->of[DEBUG_CU_INDEX]);
    uint64_t row = find_row(&index, id), width = 4 * index.column_count;
    if (!row || index.column_count > MAX_INDEX_COLUMNS)
        return false;
    struct bytes offsets = bytes_from(index.columns, row * width);
    struct bytes sizes = bytes_from(offsets, index.unit_count * width);
    for (uint64_t at = 0; at < width; at += 4) {
        enum debug_section kind =
            section_of_column(bytes_number(index.columns, at, 4), index.version);
        if (kind != DEBUG_SECTION_COUNT)
            file->sections.of[kind] = bytes_slice(package->of[kind], bytes_number(offsets, at, 4),
                                                  bytes_number(sizes, at, 4));
    }
    file->sections.of[DEBUG_STR] = package->of[DEBUG_STR];
    file->is_in_package = true;
    return true;
}

static bool holds_unit(struct split_file *file, uint64_t id)
{
    const struct debug_sections *sections = &file->sections;
    struct debug_view view;
    bool found = false;
    size_t header_size = 0;
    struct abbreviation_review review = {0};
    struct bytes tables = sections->of[DEBUG_ABBREV];
    bool is_open = debug_view_init(&view, sections) &&
                   abbreviations_review_units(&review, view.dwarf, tables, true) &&
                   abbreviations_review_units(&review, view.dwarf, tables, false);
    for (Dwarf_Off offset = 0, next = 0;
         is_open && !found &&
         dwarf_nextcu(view.dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        Dwarf_Die entry;
        uint64_t own_id = 0;
        found = dwarf_offdie(view.dwarf, offset + header_size, &entry) &&
                dwarf_cu_info(entry.cu, NULL, NULL, NULL, NULL, &own_id, NULL, NULL) == 0 &&
                own_id == id;
        file->spells_scopes = found && abbreviations_spell_scopes(&review, &entry);
        file->borrows_names = review.borrows_names;
    }
    debug_view_finish(&view);
    return found;
}

struct dwo_search {
    struct split_file *file;
    const struct debug_unit *skeleton;
    struct error rejection; /* why a file of the right name was of no use */
};

static bool is_wanted(const struct elf_file *elf, void *context)
{
    struct dwo_search *search = context;
    struct debug_content *content = &search->file->dwo.content;
    bool is_read =
        debug_content_read(content, elf, DEBUG_SET_SPLIT, basename(search->skeleton->dwo_name),
                           &(struct progress){0}, &search->rejection);
    search->file->sections = content->sections;
    if (is_read && (holds_unit(search->file, search->skeleton->dwo_id) ||
                    error_fail(&search->rejection, "it is of another build, or damaged")))
        return true;
    debug_content_finish(content);
    return false;
}

static bool try_path(struct dwo_search *search, const struct debug_owner *owner, char *path)
{
    return debug_file_try(&search->file->dwo.file, owner, path, is_wanted, search);
}

/* Where the compiler wrote it, or else beside the program. */
static bool find_dwo(struct dwo_search *search, const struct debug_owner *owner)
{
    const char *name = search->skeleton->dwo_name, *path = owner->path;
    const char *built_in = name[0] == '/' ? "/" : search->skeleton->folder ?: ".";
    int folder = debug_owner_folder(owner);
    return try_path(search, owner,
                    xprintf("%.*s%s/%s", built_in[0] == '/' ? 0 : folder, path, built_in, name)) ||
           try_path(search, owner, xprintf("%.*s%s", folder, path, name)) ||
           try_path(search, owner, xprintf("%.*s%s", folder, path, basename(name)));
}

bool split_file_open(struct split_file *file, const struct debug_data *data,
                     const struct debug_unit *skeleton, struct error *error)
{
    *file = (struct split_file){0};
    if (find_in_package(file, &data->package.content.sections, skeleton->dwo_id) &&
        holds_unit(file, skeleton->dwo_id))
        return true;
    *file = (struct split_file){0};
    struct dwo_search search = {.file = file, .skeleton = skeleton};
    const char *name = basename(skeleton->dwo_name), *program = basename(data->owner.path);
    if (find_dwo(&search, &data->owner))
        return true;
    if (search.rejection.kind)
        return error_fail(error, "%.200s: %s", name, search.rejection.message);
    if (data->package.file.elf)
        return error_fail(error, "%.200s is missing, and %s.dwp is of another build or lacks it",
                          name, program);
    return error_fail(error, "%.200s is missing; put it, or %s.dwp, beside %s", name, program,
                      program);
}

void split_file_finish(struct split_file *file)
{
    debug_content_finish(&file->dwo.content);
    elf_file_finish(&file->dwo.file);
}

size_t split_file_offset_size(const struct split_file *file)
{
    return bytes_number(file->sections.of[DEBUG_INFO], 0, 4) == DWARF3_LENGTH_64_BIT ? 8 : 4;
}

struct bytes split_file_string_offsets(const struct split_file *file)
{
    size_t size = split_file_offset_size(file);
    uint64_t version = bytes_number(file->sections.of[DEBUG_INFO], size == 8 ? 12 : 4, 2);
    return bytes_from(file->sections.of[DEBUG_STR_OFFSETS], version >= 5 ? 2 * size : 0);
}
