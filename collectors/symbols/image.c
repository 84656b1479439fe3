#include "collectors/symbols/image_private.h"

#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_DYNAMIC_ENTRIES = 4096,
};

/* No process has addresses above this, so sums of those below it cannot overflow. */
#define ADDRESS_LIMIT (UINT64_C(1) << 57)

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

void ranges_sort(struct ranges *ranges)
{
    vec_sort(ranges, compare_ranges);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

static void read_segments(struct image *image)
{
    struct bytes content = image->file.content;
    struct bytes headers = bytes_from(content, image->file.header.e_phoff);
    size_t count = MIN(image->file.header.e_phnum, MAX_SEGMENTS);
    image->is_program = image->file.header.e_type == ET_EXEC;
    Elf64_Phdr segment;
    for (size_t i = 0; i < count && bytes_item(headers, i, &segment, sizeof segment); i++) {
        segment.p_filesz = MIN(segment.p_filesz, bytes_from(content, segment.p_offset).size);
        if (segment.p_type == PT_LOAD)
            image->memory_end = MAX(image->memory_end, segment.p_vaddr + segment.p_memsz);
        if (segment.p_type == PT_LOAD && segment.p_filesz && segment.p_vaddr < ADDRESS_LIMIT)
            vec_push(&image->segments, segment);
        else if (segment.p_type == PT_DYNAMIC)
            image->dynamic = bytes_slice(content, segment.p_offset, segment.p_filesz);
        else if (segment.p_type == PT_INTERP)
            image->is_program = true;
    }
}

static void add_code_section(struct image *image, const struct section *section)
{
    const Elf64_Shdr *header = &section->header;
    const Elf64_Phdr *segment = image_segment_at(image, header->sh_addr);
    if (!segment || !(segment->p_flags & PF_X) || !header->sh_size)
        return;
    uint64_t size = MIN(header->sh_size, image_bytes_from(image, header->sh_addr).size);
    struct range range = {header->sh_addr, header->sh_addr + size};
    vec_push(&image->code, range);
    if (strncmp(section->name, ".plt", strlen(".plt")) == 0 || strcmp(section->name, ".iplt") == 0)
        vec_push(&image->plt, range);
}

static void drop_overlaps(struct ranges *sorted)
{
    size_t kept = 0;
    vec_each(range, sorted)
        if (!kept || range->start >= sorted->items[kept - 1].end)
            sorted->items[kept++] = *range;
    sorted->count = kept;
}

static void read_sections(struct image *image)
{
    for (struct section section = {0}; elf_file_next_section(&image->file, &section);) {
        if ((section.header.sh_flags & SHF_EXECINSTR) && section.header.sh_type != SHT_NOBITS)
            add_code_section(image, &section);
        if (strcmp(section.name, ".got") == 0)
            image->got = (struct range){section.header.sh_addr,
                                        section.header.sh_addr + section.header.sh_size};
        if (strstr(section.name, ".gopclntab") || strcmp(section.name, ".go.buildinfo") == 0 ||
            strcmp(section.name, ".note.go.buildid") == 0)
            image->is_go = true;
        image->is_linked_by_gold |= strcmp(section.name, ".note.gnu.gold-version") == 0;
    }
    if (!image->code.count)
        vec_each(segment, &image->segments)
            if (segment->p_flags & PF_X)
                vec_push(&image->code,
                         (struct range){segment->p_vaddr, segment->p_vaddr + segment->p_filesz});
    ranges_sort(&image->code);
    drop_overlaps(&image->code);
    ranges_sort(&image->plt);
}

static bool read_layout(struct image *image, struct error *error)
{
    if (image->file.header.e_type != ET_EXEC && image->file.header.e_type != ET_DYN)
        return error_usage(error, "it is an object file or a core dump, not a program or library");
    read_segments(image);
    read_sections(image);
    image_trim(image);
    return image->code.count ||
           error_usage(error,
                       "it holds no code: it is cut short, or has only data or debug symbols");
}

struct image *image_open(int fd, const char *path, const char *root, struct error *error)
{
    struct image *image = xcalloc(1, sizeof *image);
    image->arena = arena_create();
    image->fd = fd;
    image->path = arena_strdup(image->arena, path);
    image->name = basename(image->path);
    image->root = arena_strdup(image->arena, root ? root : "/");
    if (elf_file_map(&image->file, fd, error) && read_layout(image, error))
        return image;
    error_prefix(error, "cannot use %s", path);
    image_destroy(image);
    return NULL;
}

struct image *image_open_twin(struct image *image)
{
    int fd = fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
    struct image *twin = fd < 0 ? NULL : image_open(fd, image->path, image->root, NULL);
    if (twin) {
        twin->symbols = image_symbols(image, &twin->symbol_count);
        twin->has_local_names = image->has_local_names;
        twin->loaded.symbols = true;
    }
    return twin;
}

void image_destroy(struct image *image)
{
    if (!image)
        return;
    inlining_finish(&image->inlined_functions);
    table_finish(&image->line_tables);
    coroutines_destroy(image);
    if (image->eh_frame)
        dwarf_cfi_end(image->eh_frame);
    debug_frames_destroy(image->debug_frames);
    debug_info_destroy(image->debug_info);
    elf_file_finish(&image->mini_debug_file);
    elf_file_finish(&image->debug_file);
    elf_file_finish(&image->file);
    vec_finish(&image->segments);
    vec_finish(&image->code);
    vec_finish(&image->plt);
    vec_finish(&image->unwind);
    vec_finish(&image->exception_tables);
    vec_finish(&image->imports);
    vec_finish(&image->sorted_pointers);
    table_finish(&image->other_pointers);
    table_finish(&image->variables);
    vec_finish(&image->variants);
    vec_finish(&image->usdt);
    arena_release(image->arena);
    close(image->fd);
    free(image);
}

void image_trim(struct image *image)
{
    elf_file_trim(&image->file);
    elf_file_trim(&image->debug_file);
    debug_info_trim(image->debug_info);
}

int image_fd(const struct image *image)
{
    return image->fd;
}

const char *image_path(const struct image *image)
{
    return image->path;
}

const char *image_name(const struct image *image)
{
    return image->name;
}

void image_name_by_link(struct image *image, const char *name)
{
    if (image->is_program && image->name == basename(image->path) &&
        strncmp(image->name, name, strlen(name)) != 0)
        image->name = arena_strdup(image->arena, name);
}

const struct elf_file *image_file(const struct image *image)
{
    return &image->file;
}

bool image_is_program(const struct image *image)
{
    return image->is_program;
}

bool image_is_static_program(const struct image *image)
{
    return image->is_program && !image_dynamic_value(image, DT_NEEDED);
}

bool image_is_go(struct image *image)
{
    return image->is_go;
}

const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address)
{
    /* Where segments overlap, the loader leaves the last one in place. */
    for (size_t i = image->segments.count; i--;) {
        const Elf64_Phdr *segment = &image->segments.items[i];
        if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

struct bytes image_bytes_from(const struct image *image, uint64_t address)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (!segment)
        return (struct bytes){0};
    return bytes_from(bytes_slice(image->file.content, segment->p_offset, segment->p_filesz),
                      address - segment->p_vaddr);
}

const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *available)
{
    struct bytes bytes = image_bytes_from(image, address);
    *available = bytes.size;
    return bytes.data;
}

const uint8_t *image_read_only_bytes(struct image *image, uint64_t address, size_t *available)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    return segment && !(segment->p_flags & PF_W) ? image_bytes(image, address, available) : NULL;
}

bool image_code_range(struct image *image, size_t index, uint64_t *start, uint64_t *end)
{
    if (index >= image->code.count)
        return false;
    *start = image->code.items[index].start;
    *end = image->code.items[index].end;
    return true;
}

bool image_file_offset(const struct image *image, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment != NULL;
}

bool image_in_plt(struct image *image, uint64_t address)
{
    return ranges_find(&image->plt, address) != NULL;
}

uint64_t image_dynamic_value(const struct image *image, int64_t tag)
{
    Elf64_Dyn entry;
    for (size_t i = 0;
         i < MAX_DYNAMIC_ENTRIES && bytes_item(image->dynamic, i, &entry, sizeof entry) &&
         entry.d_tag != DT_NULL;
         i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}
