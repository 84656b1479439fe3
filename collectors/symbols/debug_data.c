#include "collectors/symbols/debug_data.h"

#include "collectors/symbols/abbreviations.h"
#include "collectors/symbols/debuginfod.h"

#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>

enum {
    MAX_RANGES = 32 << 20,
    TRIM_BYTES = 16 << 20,
    /* The kernel maps the pages around one that is touched, in each of several sections. */
    LEAST_READ_BYTES = 128 << 10,
};

bool debug_data_blame(const struct debug_data *data, struct error *error)
{
    return error_prefix(error, "the debug information of %s cannot be read", data->owner.name);
}

static bool fail_as_missing(const struct debug_owner *owner, struct error *error)
{
    error_fail(error, "%s has no debug information%s", owner->name,
               downloads_are_allowed()
                   ? ", and debuginfod gave none: build it with -g"
                   : ": build it with -g, install its debug package, or try --debuginfod");
    if (error)
        error->code = ENODATA;
    return false;
}

static bool find_main(struct debug_data *data, int fd, struct progress *progress,
                      struct error *error)
{
    struct elf_file *file = &data->main.file;
    if (!elf_file_map(file, fd, error))
        return debug_data_blame(data, error);
    if (!debug_set_is_in(file, DEBUG_SET_UNITS)) {
        struct elf_file separate = {0};
        debug_file_find(&separate, &data->owner, file, progress);
        elf_file_finish(file);
        *file = separate;
    }
    return debug_set_is_in(file, DEBUG_SET_UNITS) || fail_as_missing(&data->owner, error);
}

static bool read_source(const struct debug_data *data, struct debug_source *source,
                        enum debug_set set, struct progress *progress, struct error *error)
{
    return debug_content_read(&source->content, &source->file, set, data->owner.name, progress,
                              error);
}

static bool read_shared(struct debug_data *data, struct progress *progress, struct error *error)
{
    if (elf_file_named_bytes(&data->main.file, ".debug_sup").size)
        return error_fail(error, "part of it is in a supplementary file (dwz --dwarf-5)");
    struct bytes link = elf_file_named_bytes(&data->main.file, ".gnu_debugaltlink");
    if (!link.size)
        return true;
    if (!debug_file_find_shared(&data->shared.file, &data->owner, link, progress))
        return error_fail(error, "part of it is in %.200s, which is missing or of another build",
                          bytes_string(link, 0) ?: "a file");
    return read_source(data, &data->shared, DEBUG_SET_UNITS, progress, error);
}

static bool is_package(const struct elf_file *file, void *context)
{
    (void)context;
    struct section section;
    return elf_file_find_section(file, debug_section_name(DEBUG_CU_INDEX), &section);
}

/* A package has no build id. Each of its units is checked when it is used. */
static bool read_package(struct debug_data *data, struct progress *progress, struct error *error)
{
    const struct debug_owner *owner = &data->owner;
    struct elf_file *file = &data->package.file;
    bool is_needed = false;
    vec_each(unit, &data->units)
        is_needed |= unit->dwo_name != NULL;
    bool found = is_needed &&
                 (debug_file_try(file, owner, xprintf("%s.dwp", owner->path), is_package, NULL) ||
                  debug_file_try(file, owner, xprintf(DEBUG_FOLDER "%s.dwp", owner->path),
                                 is_package, NULL));
    return !found || read_source(data, &data->package, DEBUG_SET_SPLIT, progress, error) ||
           error_prefix(error, "%s.dwp", basename(owner->path));
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : otherwise;
}

static void describe_unit(struct debug_unit *unit, Dwarf_Die *entry)
{
    unit->string_offsets = number_of(entry, DW_AT_str_offsets_base, DEBUG_NO_OFFSET);
    unit->lines = number_of(entry, DW_AT_stmt_list, DEBUG_NO_OFFSET);
    unit->dwo_name = text_of(entry, DW_AT_dwo_name) ?: text_of(entry, DW_AT_GNU_dwo_name);
    if (!unit->dwo_name)
        return;
    unit->folder = text_of(entry, DW_AT_comp_dir);
    dwarf_cu_info(entry->cu, NULL, NULL, NULL, NULL, &unit->dwo_id, NULL, NULL);
    unit->dwo_id = number_of(entry, DW_AT_GNU_dwo_id, unit->dwo_id);
}

struct unit_scan {
    Dwarf *dwarf;
    uint64_t lowest;
    size_t ranges_left;
    struct abbreviation_review review;
};

static bool fail_as_intricate(struct error *error)
{
    return error_fail(error,
                      "it has far more units, kinds of entry or ranges than a compiler writes");
}

/* `.debug_aranges` is no help: clang writes none, so it may cover only some of the units. */
static bool add_unit(struct debug_data *data, struct unit_scan *scan, uint64_t offset,
                     Dwarf_Off *next, struct error *error)
{
    const struct debug_sections *sections = &data->main.content.sections;
    struct debug_unit unit = {.offset = offset};
    size_t header_size = 0, range_count = data->code.count;
    Dwarf_Off table = 0;
    bool has_header = dwarf_nextcu(scan->dwarf, offset, next, &header_size, &table, NULL,
                                   &unit.offset_size) == 0 &&
                      *next <= sections->of[DEBUG_INFO].size && offset + header_size < *next;
    if (has_header &&
        !abbreviations_review(&scan->review, bytes_from(sections->of[DEBUG_ABBREV], table)))
        return fail_as_intricate(error);
    unit.size = *next - offset;
    unit.entry_offset = offset + header_size;
    Dwarf_Die entry;
    if (!has_header || !dwarf_offdie(scan->dwarf, unit.entry_offset, &entry) ||
        dwarf_tag(&entry) == DW_TAG_invalid)
        return error_fail(error, "the unit at 0x%" PRIx64 " is damaged", offset);
    if (dwarf_tag(&entry) == DW_TAG_type_unit)
        return true;
    if (!range_map_add(&data->code, &entry, data->units.count, scan->lowest, &scan->ranges_left))
        return fail_as_intricate(error);
    unit.has_code = data->code.count > range_count;
    describe_unit(&unit, &entry);
    unit.borrows_names = scan->review.borrows_names && !unit.dwo_name;
    unit.spells_scopes = abbreviations_spell_scopes(&scan->review, &entry);
    vec_push(&data->units, unit);
    return true;
}

static bool list_units(struct debug_data *data, struct unit_scan *scan, struct progress *progress,
                       struct error *error)
{
    uint64_t total = data->main.content.sections.of[DEBUG_INFO].size, tally = 0;
    for (Dwarf_Off offset = 0, next = 0; offset < total; offset = next) {
        if (!add_unit(data, scan, offset, &next, error))
            return false;
        debug_data_count_read(data, &tally, next - offset);
        if (!progress_report(progress, "reading the debug information of %s: %" PRIu64 "%%",
                             data->owner.name, offset * 100 / total))
            return error_fail(error, "interrupted");
    }
    range_map_sort(&data->code);
    return true;
}

/* Those that only references lead to: units of types, and those that dwz has moved out. */
static bool review_other_units(const struct debug_data *data, struct unit_scan *scan)
{
    const struct debug_sections *shared = &data->shared.content.sections;
    struct debug_view view;
    bool ok =
        !debug_view_init(&view, shared) ||
        (abbreviations_review_units(&scan->review, view.dwarf, shared->of[DEBUG_ABBREV], false) &&
         abbreviations_review_units(&scan->review, view.dwarf, shared->of[DEBUG_ABBREV], true));
    debug_view_finish(&view);
    return ok && abbreviations_review_units(&scan->review, scan->dwarf,
                                            data->main.content.sections.of[DEBUG_ABBREV], true);
}

static bool read_units(struct debug_data *data, uint64_t lowest, struct progress *progress,
                       struct error *error)
{
    struct debug_view view;
    bool ok =
        debug_view_init(&view, &data->main.content.sections) || error_fail(error, "it is damaged");
    struct unit_scan scan = {view.dwarf, lowest, .ranges_left = MAX_RANGES};
    ok = ok && (review_other_units(data, &scan) || fail_as_intricate(error)) &&
         list_units(data, &scan, progress, error);
    debug_view_finish(&view);
    return ok;
}

struct debug_data *debug_data_load(const struct debug_owner *owner, int fd, uint64_t lowest,
                                   struct progress *progress, struct error *error)
{
    struct debug_data *data = xcalloc(1, sizeof *data);
    data->owner = *owner;
    bool ok = find_main(data, fd, progress, error) &&
              ((read_source(data, &data->main, DEBUG_SET_UNITS, progress, error) &&
                read_shared(data, progress, error) && read_units(data, lowest, progress, error) &&
                read_package(data, progress, error)) ||
               debug_data_blame(data, error));
    if (ok)
        return data;
    debug_data_destroy(data);
    return NULL;
}

void debug_data_destroy(struct debug_data *data)
{
    if (!data)
        return;
    struct debug_source *sources[] = {&data->main, &data->shared, &data->package};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        debug_content_finish(&sources[i]->content);
        elf_file_finish(&sources[i]->file);
    }
    vec_finish(&data->units);
    vec_finish(&data->code);
    free(data);
}

static int compare_offset(const void *offset, const void *unit)
{
    return COMPARE(*(const uint64_t *)offset, ((const struct debug_unit *)unit)->offset);
}

const struct debug_unit *debug_data_unit(const struct debug_data *data, uint64_t offset)
{
    if (!data->units.count)
        return NULL;
    return bsearch(&offset, data->units.items, data->units.count, sizeof *data->units.items,
                   compare_offset);
}

void debug_data_trim(const struct debug_data *data)
{
    const struct debug_source *sources[] = {&data->main, &data->shared, &data->package};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        elf_file_trim(&sources[i]->file);
        debug_content_trim(&sources[i]->content);
    }
}

void debug_data_count_read(const struct debug_data *data, uint64_t *tally, uint64_t bytes)
{
    *tally += MAX(bytes, LEAST_READ_BYTES);
    if (*tally < TRIM_BYTES)
        return;
    *tally = 0;
    debug_data_trim(data);
}
