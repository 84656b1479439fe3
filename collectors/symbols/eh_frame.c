/* The unwind table, which bounds every compiled function, with or without a name. */
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/x86.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    FORMAT_MASK = 0x0f,
    MAX_PROGRAM_HEADERS = 256,
};

/* `.eh_frame` or its header, and the address of its first byte. */
struct frames {
    struct bytes bytes;
    uint64_t address;
};

/* Reads a pointer in the fixed-size forms that x86-64 tools write, and steps past it. */
static bool read_pointer(const struct frames *frames, uint8_t encoding, size_t *offset,
                         uint64_t *value)
{
    uint8_t format = encoding & FORMAT_MASK;
    size_t size = format == DW_EH_PE_sdata4 || format == DW_EH_PE_udata4 ? 4 : 8;
    if (size == 8 && format != DW_EH_PE_absptr && format != DW_EH_PE_sdata8 &&
        format != DW_EH_PE_udata8)
        return false;
    if (!bytes_slice(frames->bytes, *offset, size).size)
        return false;
    *value = bytes_number(frames->bytes, *offset, size);
    if (format == DW_EH_PE_sdata4)
        *value = (uint64_t)(int32_t)*value;
    uint8_t base = encoding & ~FORMAT_MASK;
    if (base == DW_EH_PE_pcrel)
        *value += frames->address + *offset;
    *offset += size;
    return base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr;
}

static struct frames find_frames(const struct image *image)
{
    struct section section;
    if (elf_file_find_section(&image->file, ".eh_frame", &section))
        return (struct frames){elf_file_section_bytes(&image->file, section.handle),
                               section.header.sh_addr};
    Elf64_Phdr segment;
    for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(image->file.elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        struct frames header = {image_bytes_from(image, segment.p_vaddr), segment.p_vaddr};
        size_t offset = 4;
        uint64_t address = 0;
        if (read_pointer(&header, (uint8_t)bytes_number(header.bytes, 1, 1), &offset, &address))
            return (struct frames){image_bytes_from(image, address), address};
    }
    return (struct frames){0};
}

/* How the entries under a CIE store addresses. DW_EH_PE_omit if they are of no use: those of
 * signal trampolines start a byte early, inside an instruction. */
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    struct frames data = {{cie->augmentation_data, cie->augmentation_data_size}, 0};
    if (cie->augmentation[0] != 'z')
        return cie->augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr;
    uint8_t encoding = DW_EH_PE_absptr;
    size_t offset = 0;
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        uint8_t byte = (uint8_t)bytes_number(data.bytes, offset++, 1);
        uint64_t personality = 0;
        if (*letter == 'R')
            encoding = byte;
        else if (*letter == 'P' ? !read_pointer(&data, byte & FORMAT_MASK, &offset, &personality)
                                : *letter != 'L')
            return DW_EH_PE_omit;
    }
    return encoding;
}

static void add_range(struct image *image, const struct frames *frames, const Dwarf_FDE *fde,
                      uint8_t encoding)
{
    size_t offset = (size_t)(fde->start - frames->bytes.data);
    uint64_t start = 0, size = 0;
    if (!read_pointer(frames, encoding, &offset, &start) ||
        !read_pointer(frames, encoding & FORMAT_MASK, &offset, &size))
        return;
    const struct range *code = ranges_find(&image->code, start);
    if (code && size && size <= code->end - start)
        vec_push(&image->unwind, (struct range){start, start + size});
}

static void load_ranges(struct image *image)
{
    struct frames frames = find_frames(image);
    Elf_Data data = {.d_buf = (void *)frames.bytes.data, .d_size = frames.bytes.size};
    struct table encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         offset < data.d_size &&
         dwarf_next_cfi(image->file.header.e_ident, &data, true, offset, &next, &entry) == 0 &&
         next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            uint8_t *encoding = xcalloc(1, 1);
            *encoding = address_encoding(&entry.cie);
            table_put(&encodings, offset, encoding);
            continue;
        }
        const uint8_t *encoding = table_get(&encodings, entry.fde.CIE_pointer);
        if (encoding)
            add_range(image, &frames, &entry.fde, *encoding);
    }
    table_finish_freeing(&encodings);
    ranges_sort(&image->unwind);
}

const struct ranges *image_unwind_ranges(struct image *image)
{
    if (!image->loaded.unwind) {
        image->loaded.unwind = true;
        load_ranges(image);
    }
    return &image->unwind;
}

struct Dwarf_CFI_s *image_eh_frame(struct image *image)
{
    if (!image->loaded.eh_frame) {
        image->loaded.eh_frame = true;
        image->eh_frame = dwarf_getcfi_elf(image->file.elf);
    }
    return image->eh_frame;
}

bool image_unwinds_as_entry(struct image *image, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(image_eh_frame(image), address, &frame) != 0)
        return false;
    Dwarf_Op *rule = NULL;
    size_t count = 0;
    bool is_entry = dwarf_frame_cfa(frame, &rule, &count) == 0 && count == 1 &&
                    rule->atom == DW_OP_bregx && rule->number == X86_DWARF_STACK_POINTER &&
                    rule->number2 == sizeof(uint64_t);
    free(frame);
    return is_entry;
}
