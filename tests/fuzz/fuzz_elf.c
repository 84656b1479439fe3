/* Whole files. An input that is no ELF file is a list of changes to a real, small library. */
#include "base/file.h"
#include "collectors/plan/plan.h"
#include "collectors/symbols/match.h"
#include "tests/fuzz/elf_seed.h"

#include <assert.h>
#include <dlfcn.h>
#include <link.h>

enum {
    MAX_VISITED = 64
};

static void visit_address(struct image *image, uint64_t address)
{
    uint64_t start = 0, end = 0, value = 0;
    size_t available = 0;
    const char *file = NULL;
    int line = 0;
    if (!image_entry_refusal(image, address)) {
        assert(image_bounds_at(image, address, &start, &end) && start == address && end > start);
        assert(image_bytes(image, address, &available) &&
               image_file_offset(image, address, &value));
    }
    image_pointer_at(image, address, &value);
    image_import_at(image, address);
    image_source_line(image, address, &file, &line);
}

static void visit_plan(struct image *image, struct planner *planner, uint64_t address)
{
    struct plan plan;
    plan_function(planner, &(struct plan_request){.address = address}, &plan);
    uint64_t offset = 0;
    vec_each(site, &plan.sites)
        assert(image_file_offset(image, site->address, &offset));
    plan_finish(&plan);
}

static void visit(struct image *image)
{
    struct planner *planner = planner_create(image);
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < MIN(count, MAX_VISITED); i++) {
        assert(i == 0 || symbols[i - 1].address < symbols[i].address);
        visit_address(image, symbols[i].address);
        visit_address(image, symbols[i].address + symbols[i].size);
        visit_plan(image, planner, symbols[i].address);
    }
    planner_destroy(planner);
    image_debug_frame(image);

    struct module module = {.image = image};
    const struct space space = {.modules = &module, .module_count = 1};
    static const char *const texts[] = {"*", "usdt:*", "missing"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct probe probe;
        struct matches matches = {0};
        struct error error = {0};
        probe_parse(&probe, texts[i], NULL);
        bool found = probe_resolve(&probe, NULL, &space, 0, &matches, &error);
        assert(found == (matches.count > 0) && (found || error.message[0]));
        matches_finish(&matches);
        probe_finish(&probe);
    }
}

/* glibc's libdl is a few kilobytes, with versions, relocations, an unwind table and a debug link.
 */
static uint8_t *read_library(size_t *size)
{
    void *library = dlopen("libdl.so.2", RTLD_LAZY | RTLD_NODELETE);
    struct link_map *map = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        abort();
    uint8_t *content = (uint8_t *)file_read(map->l_name, 1 << 20, size, NULL);
    dlclose(library);
    return content;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image *image = NULL;
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        image = seed_open_bytes(data, size);
    } else {
        size_t file_size = 0;
        uint8_t *file = read_library(&file_size);
        for (; size >= 3; data += 3, size -= 3)
            file[(data[0] | (size_t)data[1] << 8) % file_size] = data[2];
        image = seed_open_bytes(file, file_size);
        free(file);
    }
    if (image)
        visit(image);
    image_destroy(image);
    return 0;
}
