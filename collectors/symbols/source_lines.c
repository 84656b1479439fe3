#include "collectors/symbols/source_lines.h"

#include "collectors/symbols/image_private.h"
#include "collectors/symbols/line_snippets.h"

#include <dwarf.h>

struct line_search {
    struct image *image;
    char *path;
    int line;
    char *found, *other; /* whole paths of files with that name which have code on the line */
    int before, after;   /* the nearest lines that have code, or 0 */
    bool has_file;
};

/* Without "." and "..", and without what those at its start would stand for. */
static char *normal_path(const char *path)
{
    char *normal = xcalloc(strlen(path) + 2, 1), *end = normal;
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            char *slash = memrchr(normal, '/', (size_t)(end - normal));
            end = slash ? slash : normal;
        } else if (length > 1 || (length && *part != '.')) {
            *end++ = '/';
            end = mempcpy(end, part, length);
        }
        part += length;
    }
    *end = '\0';
    return normal;
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

/* The file's whole path if it is the one that is sought, or else NULL. The caller frees it. */
static char *whole_path_if_sought(const struct line_search *search, Dwarf_Die *unit,
                                  const char *file)
{
    if (!file || strcmp(basename(file), basename(search->path)) != 0)
        return NULL;
    Dwarf_Attribute found;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &found));
    char *joined = xprintf("%s/%s", *file != '/' && folder ? folder : "", file);
    char *whole = normal_path(joined);
    free(joined);
    /* A reproducible build keeps only the end of each path. */
    if (ends_with(whole, search->path) || ends_with(search->path, whole))
        return whole;
    free(whole);
    return NULL;
}

/* Takes over `whole`. */
static void note_file(struct line_search *search, char *whole)
{
    if (!search->found)
        search->found = whole;
    else if (!search->other && !ends_with(search->found, whole) && !ends_with(whole, search->found))
        search->other = whole;
    else
        free(whole);
}

static void note_line(struct line_search *search, int line)
{
    search->has_file = true;
    if (line < search->line)
        search->before = MAX(search->before, line);
    else if (line > search->line && (!search->after || line < search->after))
        search->after = line;
}

static bool lists_file(const struct line_search *search, Dwarf_Die *unit)
{
    Dwarf_Files *files = NULL;
    size_t count = 0;
    if (dwarf_getsrcfiles(unit, &files, &count) != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *file = dwarf_filesrc(files, i, NULL, NULL);
        if (file && strcmp(basename(file), basename(search->path)) == 0)
            return true;
    }
    return false;
}

/* The unit's name for the file, if it has code from there. */
static const char *search_unit(struct line_search *search, Dwarf_Die *unit)
{
    if (!lists_file(search, unit))
        return NULL;
    const struct line_table *lines = line_table_of(search->image, unit);
    const char *file = NULL, *last = NULL, *any = NULL;
    bool is_sought = false;
    for (const struct line_row *row = lines->rows; row && row < lines->rows + lines->count; row++) {
        if (row->file != last || (row->line == search->line && row->file != file)) {
            char *whole = whole_path_if_sought(search, unit, last = row->file);
            is_sought = whole != NULL;
            if (whole && row->line == search->line) {
                file = row->file;
                note_file(search, whole);
            } else {
                free(whole);
            }
        }
        if (is_sought) {
            any = row->file;
            note_line(search, row->line);
        }
    }
    return file ? file : any;
}

static bool explain(const struct line_search *search, const char *path, struct error *error)
{
    const char *image = image_name(search->image);
    if (search->other)
        return error_usage(error,
                           "%s has several files called %s, such as %s and %s: give more of the "
                           "path",
                           image, path, search->found, search->other);
    if (!search->has_file)
        return error_fail(error, "%s has no code from a source file called %s", image, path);
    if (search->before && search->after)
        return error_fail(error,
                          "line %d of %s has no code in %s.\nThe nearest that have are %d and %d.",
                          search->line, path, image, search->before, search->after);
    if (search->before || search->after)
        return error_fail(error, "line %d of %s has no code in %s.\nThe nearest that has is %d.",
                          search->line, path, image, MAX(search->before, search->after));
    return error_fail(error, "line %d of %s has no code in %s", search->line, path, image);
}

static struct snippets *keep(const struct line_search *search, const char *path,
                             const struct line_snippets *found)
{
    struct arena *arena = search->image->arena;
    struct snippets *snippets = arena_new(arena, struct snippets, 1);
    *snippets = (struct snippets){
        .name = arena_printf(arena, "%s:%d", path, search->line),
        .file = arena_strdup(arena, search->found ? search->found : path),
        .line = search->line,
        .is_line = true,
        .address = found->all.items[0].ranges[0].start,
        .items = arena_copy_vec(arena, &found->all),
        .count = found->all.count,
    };
    return snippets;
}

struct snippets *source_line_find(struct image *image, const char *path, int line, bool *has_file,
                                  struct error *error)
{
    struct line_search search = {.image = image, .path = normal_path(path), .line = line};
    struct line_snippets found = {.image = image, .line = line};
    struct debug_units units = {0};
    bool ok = debug_units_of_file(image, path, &units, error);
    vec_each(offset, &units) {
        Dwarf_Die unit;
        bool is_open = debug_unit_open(image, *offset, &unit, ok ? error : NULL);
        const char *file = is_open ? search_unit(&search, &unit) : NULL;
        if (file)
            line_snippets_add(&found, &unit, file);
        ok &= is_open;
    }
    struct snippets *snippets =
        found.all.count && !search.other ? keep(&search, path, &found) : NULL;
    if (!snippets && (ok || search.has_file))
        explain(&search, path, error);
    *has_file = search.has_file;
    line_snippets_finish(&found);
    vec_finish(&units);
    free(search.path);
    free(search.found);
    free(search.other);
    return snippets;
}
