/* DWARF, through libdw alone: unlike libdwfl, it never asks a debuginfod server. */
#include "collectors/symbols/image_private.h"

enum {
    MAX_INFLATED_BYTES = 128 << 20,
    CHEAP_INFO_BYTES = 16 << 20,
    CHEAP_INFLATED_BYTES = 4 << 20,
};

struct dwarf_size {
    uint64_t info_bytes;
    uint64_t inflated_bytes; /* libdw inflates every compressed section when it starts */
    bool has_frames;
};

static struct dwarf_size measure(const struct elf_file *file)
{
    struct dwarf_size size = {0};
    for (struct section section = {0}; file && elf_file_next_section(file, &section);) {
        const char *kind = strstr(section.name, "debug_");
        if (!kind)
            continue;
        uint64_t bytes = MIN(elf_file_inflated_size(file, &section), UINT32_MAX);
        if ((section.header.sh_flags & SHF_COMPRESSED) || section.name[1] == 'z')
            size.inflated_bytes += bytes;
        if (strcmp(kind, "debug_info") == 0)
            size.info_bytes = bytes;
        size.has_frames |= bytes && strcmp(kind, "debug_frame") == 0;
    }
    return size;
}

static const struct elf_file *dwarf_file(struct image *image)
{
    struct dwarf_size own = measure(&image->file);
    const struct elf_file *separate = own.info_bytes ? NULL : image_debug_file(image);
    return separate ? separate : &image->file;
}

/*
 * dwz moves what several files share into one more. Left alone, libdw would open whatever path the
 * file names for it, a FIFO or a device included, so DWARF is used only if we find that file first.
 * DWARF that needs none is given itself, so that libdw never looks.
 */
static bool attach_shared_dwarf(struct image *image, const struct elf_file *file)
{
    struct bytes link = elf_file_named_bytes(file, ".gnu_debugaltlink");
    if (!link.size) {
        dwarf_setalt(image->dwarf, image->dwarf);
        return true;
    }
    const struct elf_file *shared = image_shared_debug_file(image, link);
    if (!shared || measure(shared).inflated_bytes > MAX_INFLATED_BYTES)
        return false;
    image->shared_dwarf = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
    if (!image->shared_dwarf)
        return false;
    dwarf_setalt(image->dwarf, image->shared_dwarf);
    dwarf_setalt(image->shared_dwarf, image->shared_dwarf);
    return true;
}

struct Dwarf *image_dwarf(struct image *image)
{
    if (image->loaded.dwarf)
        return image->dwarf;
    image->loaded.dwarf = true;
    const struct elf_file *file = dwarf_file(image);
    if (measure(file).inflated_bytes <= MAX_INFLATED_BYTES)
        image->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (image->dwarf && !attach_shared_dwarf(image, file)) {
        dwarf_end(image->dwarf);
        image->dwarf = NULL;
    }
    return image->dwarf;
}

bool image_dwarf_is_cheap(struct image *image)
{
    struct dwarf_size size = measure(dwarf_file(image));
    return size.info_bytes && size.info_bytes <= CHEAP_INFO_BYTES &&
           size.inflated_bytes <= CHEAP_INFLATED_BYTES;
}

struct Dwarf_CFI_s *image_debug_frame(struct image *image)
{
    if (image->loaded.debug_frame)
        return image->debug_frame;
    image->loaded.debug_frame = true;
    const struct elf_file *file = dwarf_file(image);
    if (measure(file).has_frames && image_dwarf(image) &&
        debug_frame_is_safe(image, elf_file_named_bytes(file, ".debug_frame")))
        image->debug_frame = dwarf_getcfi(image->dwarf);
    return image->debug_frame;
}

static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    /* Clang writes no index of addresses. */
    size_t header_size = 0;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0; offset = next)
        if (dwarf_offdie(dwarf, offset + header_size, unit) && dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* Nearly every stack passes through libc, whose DWARF would double our memory for a line number. */
static Dwarf *dwarf_for_lines(struct image *image)
{
    if (image->loaded.dwarf || (image->is_program && !image_dynamic_value(image, DT_SONAME)) ||
        measure(dwarf_file(image)).inflated_bytes <= CHEAP_INFLATED_BYTES)
        return image_dwarf(image);
    return NULL;
}

bool image_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit)
{
    Dwarf *dwarf = dwarf_for_lines(image);
    return dwarf && find_unit(dwarf, address, unit);
}

bool image_source_line(struct image *image, uint64_t address, const char **file, int *line)
{
    if (go_table_source_line(image, address, file, line))
        return true;
    Dwarf_Die unit;
    if (!image_unit_at(image, address, &unit))
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    return *file && dwarf_lineno(row, line) == 0;
}
