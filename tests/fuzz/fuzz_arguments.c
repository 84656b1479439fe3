/*
 * The types and locations in DWARF, and paths into them. The first byte picks one of the programs
 * that make-argument-seeds has built, and the second a function. Each four bytes after those change
 * one byte of the code or of a debug section.
 */
#include "base/file.h"
#include "collectors/arguments/arguments.h"
#include "collectors/arguments/lookup.h"
#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/inlining.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef ARGUMENT_SEEDS
#define ARGUMENT_SEEDS "argument-seeds"
#endif

enum {
    SEED_COUNT = 5,
    MAX_SECTIONS = 32,
    MOST_PATHS = 32,
};

static bool is_changed(const struct section *section)
{
    return section->header.sh_size &&
           (strcmp(section->name, ".text") == 0 ||
            (strstr(section->name, "debug_") && !strstr(section->name, "_line") &&
             !strstr(section->name, "_aranges")));
}

static struct image *open_changed(const uint8_t *data, size_t size)
{
    char *path = xprintf(ARGUMENT_SEEDS "/%d", data[0] % SEED_COUNT);
    size_t bytes = 0;
    char *content = file_read(path, 1 << 22, &bytes, NULL);
    free(path);
    assert(content);
    struct elf_file file = {0};
    elf_file_adopt(&file, content, bytes);
    struct bytes sections[MAX_SECTIONS];
    size_t count = 0;
    for (struct section section = {0}; elf_file_next_section(&file, &section);)
        if (is_changed(&section) && count < MAX_SECTIONS)
            sections[count++] =
                bytes_slice(file.content, section.header.sh_offset, section.header.sh_size);
    for (size_t at = 2; count && at + 4 <= size; at += 4) {
        struct bytes section = sections[data[at] % count];
        ((uint8_t *)section.data)[(data[at + 1] | data[at + 2] << 8) % section.size] = data[at + 3];
    }
    int fd = memfd_create("seed", MFD_CLOEXEC);
    if (write(fd, file.content.data, file.content.size) < 0)
        abort();
    elf_file_finish(&file);
    return image_open(fd, "seed", "/nonexistent", NULL);
}

/* What the kernel is given must be within what it can do. */
static void check_piece(const struct piece *piece)
{
    assert(piece->kind == PIECE_VALUE || piece->kind == PIECE_MEMORY);
    assert(piece->base >= PIECE_NO_BASE && piece->base <= MACHINE_PC);
    assert(piece->size && piece->offset + piece->size <= MACHINE_WORD);
}

static void read_path(struct signature *signature, const char *path, struct arena *arena)
{
    struct reading reading;
    struct error error = {0};
    if (!lookup_reading(signature, path, arena, &reading, &error)) {
        assert(error.message[0]);
        return;
    }
    assert(reading.kind != VALUE_UNREADABLE && reading.step_count <= PD_MAX_STEPS);
    if (reading.missing)
        return;
    check_piece(&reading.value);
    if (reading.length.kind != PIECE_UNKNOWN)
        check_piece(&reading.length);
}

static void visit_point(struct code_point point)
{
    free(arguments_signature(point));
    struct signature *signature = lookup_open(point, NULL);
    if (!signature)
        return;
    struct arena *arena = arena_create();
    const char *paths[MOST_PATHS] = {"", "last_order", "shop::region", "wrong"};
    size_t count = 4;
    for (size_t i = 0; i < count; i++) {
        struct parameters members = {0};
        read_path(signature, paths[i], arena);
        lookup_list(signature, paths[i], arena, &members, NULL);
        for (size_t j = 0; j < members.count && count < MOST_PATHS; j++)
            paths[count++] = members.items[j].path;
    }
    arena_release(arena);
    signature_destroy(signature);
}

/* The copies of the helpers that every seed has inlined, where each begins. */
static void visit_copies(struct image *image, size_t choice)
{
    struct pattern pattern;
    pattern_init(&pattern, "target_*");
    const struct inlined_functions *found = inlining_find(image, &pattern);
    pattern_finish(&pattern);
    if (!found->all.count)
        return;
    struct snippets *copies = &found->all.items[choice % found->all.count]->copies;
    inlining_load(image, copies);
    const struct snippet *copy = copies->items;
    struct arrival arrival = {copy->marker_count ? copy->markers->address : copies->address,
                              .prepared = (uint32_t)choice};
    visit_point((struct code_point){image, arrival.address, copy->entry, .arrival = &arrival});
}

static void visit_line(struct image *image, uint64_t start, uint64_t address)
{
    Dwarf_Die unit, function;
    struct line_scope scope = {&function, address, .line = INT32_MAX, .has_view = address % 2};
    if (debug_function_at(image, start, &unit, &function, NULL))
        visit_point((struct code_point){image, address, .line = &scope});
}

/* The program's own, and not those of the standard library. */
static bool is_own(const struct symbol *symbol)
{
    const char *name = symbol->names[0];
    return (*name != '_' && !strstr(name, "_clones") && !strstr(name, "dummy")) ||
           strncmp(name, "_ZN4shop", strlen("_ZN4shop")) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    struct image *image = size < 2 ? NULL : open_changed(data, size);
    if (!image)
        return 0;
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    size_t index = count ? data[1] % count : 0;
    while (index < count && !is_own(&symbols[index]))
        index++;
    if (index < count) {
        uint64_t start = symbols[index].address;
        visit_point((struct code_point){image, .address = start});
        visit_line(image, start, start + symbols[index].size / 2);
    }
    if (data[1] % 4 == 0)
        visit_copies(image, data[1] / 4);
    image_destroy(image);
    return 0;
}
