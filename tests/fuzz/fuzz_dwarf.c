/*
 * DWARF, its indexes and its split files. The first byte picks one of the programs that
 * make-dwarf-seeds has built. Each four bytes after it change one byte of a debug section.
 */
#include "base/file.h"
#include "collectors/plan/coroutine_steps.h"
#include "collectors/plan/plan.h"
#include "collectors/plan/snippets.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/debug_walk.h"
#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/match.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#ifndef DWARF_SEEDS
#define DWARF_SEEDS "dwarf-seeds"
#endif

enum {
    SEED_COUNT = 9,
    MAX_SECTIONS = 128,
};

static const char *const file_names[] = {"units", "units.dwp", "1.dwo", "2.dwo", "3.dwo"};
static char folder[] = "/tmp/fuzz-dwarf-XXXXXX";

struct seed {
    struct elf_file files[COUNT_OF(file_names)];
    struct bytes sections[MAX_SECTIONS];
    size_t section_count;
};

static char *path_of(size_t file)
{
    return xprintf("%s/%s", folder, file_names[file]);
}

static void remove_files(void)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++) {
        char *path = path_of(i);
        unlink(path);
        free(path);
    }
}

static void remove_folder(void)
{
    remove_files();
    rmdir(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    elf_version(EV_CURRENT);
    if (!mkdtemp(folder) || atexit(remove_folder) != 0)
        abort();
    return 0;
}

static void read_seed(struct seed *seed, int number)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++) {
        char *path = xprintf(DWARF_SEEDS "/%d/%s", number, file_names[i]);
        size_t size = 0;
        char *content = i > 1 && seed->files[1].elf ? NULL : file_read(path, 1 << 20, &size, NULL);
        free(path);
        struct elf_file *file = &seed->files[i];
        if (content)
            elf_file_adopt(file, content, size);
        for (struct section section = {0}; content && elf_file_next_section(file, &section);)
            if ((strstr(section.name, "debug_") || strstr(section.name, "gdb_")) &&
                section.header.sh_size && seed->section_count < MAX_SECTIONS)
                seed->sections[seed->section_count++] =
                    bytes_slice(file->content, section.header.sh_offset, section.header.sh_size);
    }
    assert(seed->section_count);
}

static void write_seed(struct seed *seed)
{
    for (size_t i = 0; i < COUNT_OF(file_names) && seed->files[0].elf; i++) {
        struct bytes content = seed->files[i].content;
        char *path = path_of(i);
        int fd = content.size ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
        if (fd >= 0 && (write(fd, content.data, content.size) < 0 || close(fd) != 0))
            abort();
        free(path);
    }
    for (size_t i = 0; i < COUNT_OF(file_names); i++)
        elf_file_finish(&seed->files[i]);
}

static bool visit_entry(void *context, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    *(size_t *)context += name ? strlen(name) : 0;
    return true;
}

static void visit_units(struct image *image, const char *glob, bool is_file)
{
    struct debug_units units = {0};
    struct error error = {0};
    bool ok = is_file ? debug_units_of_file(image, glob, &units, &error)
                      : debug_units_naming(image, &(struct pattern){.glob = glob}, &units, &error);
    assert(ok || error.message[0]);
    vec_each(offset, &units) {
        Dwarf_Die unit;
        size_t name_bytes = 0;
        assert(offset == units.items || offset[-1] < *offset);
        if (debug_unit_open(image, *offset, &unit, NULL))
            debug_walk(&unit, visit_entry, &name_bytes);
    }
    vec_finish(&units);
}

static void visit_functions(struct image *image)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        Dwarf_Die unit, function;
        struct error error = {0};
        const char *file = NULL;
        int line = 0;
        if (!debug_function_at(image, symbol->address, &unit, &function, &error))
            assert(error.message[0]);
        debug_function_starting(image, symbol->address, 1, &function);
        image_source_line(image, symbol->address, &file, &line);
        struct inlined_call calls[4];
        image_inlined_at(image, symbol->address + symbol->size / 2, calls, COUNT_OF(calls));
    }
}

static void visit_snippets(struct image *image, struct planner *planner, struct snippets *snippets)
{
    if (!snippets->is_line)
        inlining_load(image, snippets);
    for (size_t first = 0, count = 0; first < snippets->count; first += count) {
        count = snippets_group_size(snippets, first);
        struct snippet_plan plan;
        plan_snippets(
            planner,
            &(struct snippet_request){&snippets->items[first], count, .is_line = snippets->is_line},
            &plan);
        snippet_plan_finish(&plan);
    }
}

static void visit_probe(struct image *image, const char *text)
{
    struct module module = {.image = image};
    struct probe probe;
    struct matches matches = {0};
    if (!probe_parse(&probe, text, NULL))
        return;
    probe_resolve(&probe, NULL, &(struct space){.modules = &module, .module_count = 1}, 0, &matches,
                  &(struct error){0});
    struct planner *planner = planner_create(image);
    vec_each(match, &matches) {
        struct coroutine_steps steps = {0};
        if (coroutine_has_copies(match))
            coroutine_steps_find_inlined(&steps, planner, image, match->snippets);
        else if (match->snippets)
            visit_snippets(image, planner, match->snippets);
        coroutine_steps_finish(&steps);
    }
    planner_destroy(planner);
    matches_finish(&matches);
    probe_finish(&probe);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct seed seed = {0};
    read_seed(&seed, size ? data[0] % SEED_COUNT : 0);
    for (size_t at = 1; at + 4 <= size; at += 4) {
        struct bytes section = seed.sections[data[at] % seed.section_count];
        ((uint8_t *)section.data)[(data[at + 1] | data[at + 2] << 8) % section.size] = data[at + 3];
    }
    write_seed(&seed);
    char *path = path_of(0);
    struct image *image = image_open(open(path, O_RDONLY | O_CLOEXEC), path, "/", NULL);
    visit_units(image, "shop::Till::ring", false);
    visit_units(image, "ta*", false);
    visit_units(image, "units.cpp", true);
    visit_functions(image);
    visit_probe(image, "shop::*");
    visit_probe(image, "units.cpp:15");
    image_destroy(image);
    free(path);
    remove_files();
    return 0;
}
