/* The unwind table, which bounds every compiled function, with or without a name. */
#include "collectors/arch/machine.h"
#include "collectors/symbols/cfi_program.h"
#include "collectors/symbols/image_private.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    FORMAT_MASK = 0x0f,
    MAX_PROGRAM_HEADERS = 256,
    MAX_CIE_BYTES = 1024,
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

bool frames_read_pointer(const struct frames *frames, uint8_t encoding, size_t *offset,
                         uint64_t *value)
{
    return encoding == DW_EH_PE_uleb128 ? bytes_varint(frames->bytes, offset, value)
                                        : read_pointer(frames, encoding, offset, value);
}

static struct frames section_frames(const struct image *image, const struct section *section)
{
    return (struct frames){elf_file_section_bytes(&image->file, section->handle),
                           section->header.sh_addr};
}

static struct frames find_header(const struct image *image)
{
    struct section section;
    if (elf_file_find_section(&image->file, ".eh_frame_hdr", &section))
        return section_frames(image, &section);
    Elf64_Phdr segment;
    for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(image->file.elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return (struct frames){image_bytes_from(image, segment.p_vaddr), segment.p_vaddr};
    return (struct frames){0};
}

static struct frames find_frames(const struct image *image)
{
    struct section section;
    if (elf_file_find_section(&image->file, ".eh_frame", &section))
        return section_frames(image, &section);
    struct frames header = find_header(image);
    size_t offset = 4;
    uint64_t address = 0;
    if (!read_pointer(&header, (uint8_t)bytes_number(header.bytes, 1, 1), &offset, &address))
        return (struct frames){0};
    return (struct frames){image_bytes_from(image, address), address};
}

/* How the entries under a CIE store addresses. DW_EH_PE_omit if they do not, or if that is not
 * understood. */
struct encodings {
    uint8_t code, exception_table;
};

static struct encodings read_encodings(const Dwarf_CIE *cie)
{
    static const struct encodings unknown = {DW_EH_PE_omit, DW_EH_PE_omit};
    struct encodings encodings = {DW_EH_PE_absptr, DW_EH_PE_omit};
    struct frames data = {{cie->augmentation_data, cie->augmentation_data_size}, 0};
    if (cie->augmentation[0] != 'z')
        return cie->augmentation[0] ? unknown : encodings;
    size_t offset = 0;
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            continue;
        uint8_t byte = (uint8_t)bytes_number(data.bytes, offset++, 1);
        uint64_t personality = 0;
        if (*letter == 'R')
            encodings.code = byte;
        else if (*letter == 'L')
            encodings.exception_table = byte;
        else if (*letter != 'P' || !read_pointer(&data, byte & FORMAT_MASK, &offset, &personality))
            return unknown;
    }
    return encodings;
}

static void add_exception_table(struct image *image, const struct frames *frames, uint8_t encoding,
                                size_t offset, uint64_t start)
{
    uint64_t size = 0, stored = 0;
    struct exception_table table = {.start = start, .limit = UINT64_MAX};
    bool readable = bytes_varint(frames->bytes, &offset, &size);
    size_t again = offset;
    if (readable &&
        (!size || (read_pointer(frames, encoding & FORMAT_MASK, &again, &stored) && !stored)))
        return;
    if (!readable || !read_pointer(frames, encoding, &offset, &table.address))
        table.address = 0;
    vec_push(&image->exception_tables, table);
}

static void add_range(struct image *image, const struct frames *frames, const Dwarf_FDE *fde,
                      struct encodings encodings)
{
    size_t offset = (size_t)(fde->start - frames->bytes.data);
    uint64_t start = 0, size = 0;
    if (!read_pointer(frames, encodings.code, &offset, &start) ||
        !read_pointer(frames, encodings.code & FORMAT_MASK, &offset, &size))
        return;
    const struct range *code = ranges_find(&image->code, start);
    if (!code || !size || size > code->end - start)
        return;
    vec_push(&image->unwind, (struct range){start, start + size});
    if (encodings.exception_table != DW_EH_PE_omit)
        add_exception_table(image, frames, encodings.exception_table, offset, start);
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
            struct encodings *encoding = xcalloc(1, sizeof *encoding);
            *encoding = read_encodings(&entry.cie);
            /* The entries of signal trampolines start a byte early, inside an instruction. */
            if (strchr(entry.cie.augmentation, 'S'))
                encoding->code = DW_EH_PE_omit;
            table_put(&encodings, offset, encoding);
            continue;
        }
        const struct encodings *encoding = table_get(&encodings, entry.fde.CIE_pointer);
        if (encoding)
            add_range(image, &frames, &entry.fde, *encoding);
    }
    table_finish_freeing(&encodings);
    ranges_sort(&image->unwind);
    exception_tables_settle(&image->exception_tables);
}

const struct ranges *image_unwind_ranges(struct image *image)
{
    if (!image->loaded.unwind) {
        image->loaded.unwind = true;
        load_ranges(image);
    }
    return &image->unwind;
}

const struct exception_tables *image_exception_tables(struct image *image)
{
    image_unwind_ranges(image);
    return &image->exception_tables;
}

/* A look over a table before libdw gets it: see cfi_program.h. */
struct review {
    const unsigned char *identity;
    struct frames frames;
    bool is_eh_frame;
    int64_t budget_bytes; /* an index can name one long entry again and again */
    Dwarf_Off cie_offset; /* of the last CIE that passed, plus one */
    Dwarf_CIE cie;
};

static int read_entry(const struct review *review, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    Elf_Data data = {.d_buf = (void *)review->frames.bytes.data,
                     .d_size = review->frames.bytes.size};
    if (offset >= data.d_size)
        return 1;
    return dwarf_next_cfi(review->identity, &data, review->is_eh_frame, offset, next, entry);
}

static bool review_program(struct review *review, struct bytes program)
{
    review->budget_bytes -= (int64_t)MIN(program.size, UINT32_MAX);
    return review->budget_bytes >= 0 && cfi_program_is_modest(program);
}

static bool review_cie(struct review *review, Dwarf_Off offset)
{
    if (review->cie_offset != 0 && review->cie_offset == offset + 1)
        return true;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next = 0;
    if (read_entry(review, offset, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry) ||
        next - offset > MAX_CIE_BYTES)
        return false;
    review->cie_offset = offset + 1;
    review->cie = entry.cie;
    const uint8_t *start = entry.cie.initial_instructions;
    return start <= entry.cie.initial_instructions_end &&
           review_program(
               review, (struct bytes){start, (size_t)(entry.cie.initial_instructions_end - start)});
}

static bool review_fde(struct review *review, const Dwarf_FDE *fde, uint64_t *start)
{
    if (!review_cie(review, fde->CIE_pointer))
        return false;
    const struct frames *frames = &review->frames;
    uint8_t encoding = read_encodings(&review->cie).code;
    size_t offset = (size_t)(fde->start - frames->bytes.data);
    uint64_t size = 0;
    if (!read_pointer(frames, encoding, &offset, start) ||
        !read_pointer(frames, encoding & FORMAT_MASK, &offset, &size))
        return false;
    struct bytes program =
        bytes_from(bytes_slice(frames->bytes, 0, (size_t)(fde->end - frames->bytes.data)), offset);
    return (review->cie.augmentation[0] != 'z' || cfi_skip_block(&program)) &&
           review_program(review, program);
}

static bool review_in_order(struct review *review)
{
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        Dwarf_CFI_Entry entry;
        uint64_t start = 0;
        int status = read_entry(review, offset, &next, &entry);
        if (status != 0)
            return status > 0;
        if (next <= offset || (!dwarf_cfi_cie_p(&entry) && !review_fde(review, &entry.fde, &start)))
            return false;
    }
}

/* With an index, libdw reads only what that names. It aborts if an entry starts after the address
 * that the index gives for it. */
static bool review_by_index(struct review *review, struct frames header)
{
    size_t offset = 4;
    uint64_t frames_address = 0, count = 0;
    if (bytes_number(header.bytes, 3, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        !read_pointer(&header, (uint8_t)bytes_number(header.bytes, 1, 1), &offset,
                      &frames_address) ||
        !read_pointer(&header, (uint8_t)bytes_number(header.bytes, 2, 1), &offset, &count) ||
        frames_address != review->frames.address)
        return false;
    struct bytes index = bytes_from(header.bytes, offset);
    for (size_t i = 0; i < count; i++) {
        int32_t pair[2]; /* a function and its entry, from the start of the header */
        Dwarf_CFI_Entry entry;
        Dwarf_Off next = 0;
        uint64_t start = 0;
        if (!bytes_item(index, i, pair, sizeof pair) ||
            read_entry(review, header.address + (uint64_t)pair[1] - frames_address, &next,
                       &entry) != 0 ||
            dwarf_cfi_cie_p(&entry) || !review_fde(review, &entry.fde, &start) ||
            start > header.address + (uint64_t)pair[0])
            return false;
    }
    return true;
}

static struct review start_review(const struct image *image, struct frames frames, bool is_eh_frame)
{
    return (struct review){.identity = image->file.header.e_ident,
                           .frames = frames,
                           .is_eh_frame = is_eh_frame,
                           .budget_bytes = 2 * (int64_t)frames.bytes.size};
}

bool debug_frame_is_safe(const struct image *image, struct bytes section)
{
    struct review review = start_review(image, (struct frames){section, 0}, false);
    return section.size && review_in_order(&review);
}

static bool eh_frame_is_safe(const struct image *image)
{
    struct review review = start_review(image, find_frames(image), true);
    struct frames header = find_header(image);
    bool has_index = header.bytes.size > 4 && header.bytes.data[2] != DW_EH_PE_omit &&
                     header.bytes.data[3] != DW_EH_PE_omit;
    return has_index ? review_by_index(&review, header) : review_in_order(&review);
}

struct Dwarf_CFI_s *image_eh_frame(struct image *image)
{
    if (!image->loaded.eh_frame) {
        image->loaded.eh_frame = true;
        if (eh_frame_is_safe(image))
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
                    rule->atom == DW_OP_bregx && rule->number == MACHINE_STACK_POINTER &&
                    rule->number2 == sizeof(uint64_t);
    free(frame);
    return is_entry;
}
