#include "collectors/plan/exceptions.h"

#include "base/table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    FORMAT_MASK = 0x0f,
    MAX_PROGRAM_HEADERS = 256,
    MAX_CALL_SITES = 100000,
    MIN_CALL_SITE_BYTES = 4,
};

/* Reads values in DWARF's pointer encodings. After a failure it reads zeros. */
struct cursor {
    struct bytes bytes;
    uint64_t address; /* of the first byte */
    size_t offset;
    bool failed;
};

static struct cursor cursor_at(struct image *image, uint64_t address)
{
    struct cursor cursor = {.address = address};
    cursor.bytes.data = image_bytes(image, address, &cursor.bytes.size);
    return cursor;
}

static uint64_t read_fixed(struct cursor *cursor, size_t size)
{
    cursor->failed |= !bytes_slice(cursor->bytes, cursor->offset, size).size;
    cursor->offset += size;
    return cursor->failed ? 0 : bytes_number(cursor->bytes, cursor->offset - size, size);
}

static uint64_t read_number(struct cursor *cursor, uint8_t format)
{
    uint64_t value = 0;
    switch (format) {
    case DW_EH_PE_uleb128:
        for (unsigned shift = 0; shift < 64; shift += 7) {
            uint64_t byte = read_fixed(cursor, 1);
            value |= (byte & 0x7f) << shift;
            if (byte < 0x80)
                return value;
        }
        break;
    case DW_EH_PE_udata4:
        return read_fixed(cursor, sizeof(uint32_t));
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_fixed(cursor, sizeof(int32_t));
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return read_fixed(cursor, sizeof(uint64_t));
    default:
        break;
    }
    cursor->failed = true;
    return 0;
}

static uint64_t read_address(struct cursor *cursor, uint8_t encoding)
{
    uint8_t base = encoding & ~FORMAT_MASK;
    uint64_t place = cursor->address + cursor->offset;
    uint64_t value = read_number(cursor, encoding & FORMAT_MASK);
    cursor->failed |= base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel;
    return value && base == DW_EH_PE_pcrel ? place + value : value;
}

struct encodings {
    uint8_t code, table;
};

/* NULL if the entries under this CIE have no tables. */
static struct encodings *read_encodings(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return NULL;
    struct encodings found = {.code = DW_EH_PE_absptr, .table = DW_EH_PE_omit};
    struct cursor cursor = {.bytes = {cie->augmentation_data, cie->augmentation_data_size}};
    for (const char *letter = cie->augmentation + 1; *letter && !cursor.failed; letter++) {
        if (*letter == 'R')
            found.code = (uint8_t)read_fixed(&cursor, 1);
        else if (*letter == 'L')
            found.table = (uint8_t)read_fixed(&cursor, 1);
        else if (*letter == 'P')
            read_number(&cursor, read_fixed(&cursor, 1) & FORMAT_MASK);
    }
    if (found.table == DW_EH_PE_omit)
        return NULL;
    struct encodings *copy = xcalloc(1, sizeof(*copy));
    *copy = found;
    return copy;
}

static struct cursor find_frames(struct image *image, const struct elf_file *file)
{
    struct section section;
    if (elf_file_find_section(file, ".eh_frame", &section)) {
        struct cursor frames = cursor_at(image, section.header.sh_addr);
        frames.bytes.size = MIN(frames.bytes.size, section.header.sh_size);
        return frames;
    }
    Elf64_Phdr segment;
    for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME) {
            struct cursor header = cursor_at(image, segment.p_vaddr);
            uint8_t encoding = (uint8_t)(read_fixed(&header, sizeof(uint32_t)) >> 8);
            return cursor_at(image, read_address(&header, encoding));
        }
    }
    return (struct cursor){0};
}

static void add_table(struct cursor frames, const Dwarf_FDE *fde, const struct encodings *encodings,
                      struct exception_tables *tables)
{
    frames.offset = (size_t)(fde->start - frames.bytes.data);
    uint64_t start = read_address(&frames, encodings->code);
    read_number(&frames, encodings->code & FORMAT_MASK);
    if (!read_number(&frames, DW_EH_PE_uleb128))
        return;
    uint64_t address = read_address(&frames, encodings->table);
    if (address || frames.failed)
        vec_push(tables, (struct exception_table){start, frames.failed ? 0 : address, UINT64_MAX});
}

static int compare_addresses(const void *left, const void *right)
{
    const struct exception_table *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

/* Each section of a function that clang has split has a table, and the size that one gives for its
 * call sites runs on through those of the others. */
static void set_limits(struct exception_tables *tables)
{
    vec_sort(tables, compare_addresses);
    for (size_t i = tables->count; i-- > 1;) {
        struct exception_table *table = &tables->items[i - 1], *next = &tables->items[i];
        table->limit = next->address == table->address ? next->limit : next->address;
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct exception_table *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void exception_tables_load(struct image *image, const struct elf_file *file,
                           struct exception_tables *tables)
{
    struct cursor frames = find_frames(image, file);
    Elf_Data data = {.d_buf = (void *)frames.bytes.data, .d_size = frames.bytes.size};
    struct table cies = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next; offset < data.d_size; offset = next) {
        if (dwarf_next_cfi(file->header.e_ident, &data, true, offset, &next, &entry) != 0 ||
            next <= offset)
            break;
        bool is_cie = dwarf_cfi_cie_p(&entry);
        struct encodings *encodings =
            is_cie ? read_encodings(&entry.cie) : table_get(&cies, entry.fde.CIE_pointer);
        if (encodings && is_cie)
            table_put(&cies, offset, encodings);
        else if (encodings)
            add_table(frames, &entry.fde, encodings, tables);
    }
    table_finish_freeing(&cies);
    set_limits(tables);
    vec_sort(tables, compare_starts);
}

static bool read_pads(struct image *image, const struct exception_table *table, size_t *budget,
                      struct addresses *pads)
{
    struct cursor cursor = cursor_at(image, table->address);
    uint64_t base = table->start;
    uint8_t encoding = (uint8_t)read_fixed(&cursor, 1);
    if (encoding != DW_EH_PE_omit) {
        base = read_address(&cursor, encoding);
        if (!base && !image_pointer_at(image, table->address + 1, &base))
            return false;
    }
    if (read_fixed(&cursor, 1) != DW_EH_PE_omit)
        read_number(&cursor, DW_EH_PE_uleb128); /* where the types are */
    encoding = (uint8_t)read_fixed(&cursor, 1);
    uint64_t size = read_number(&cursor, DW_EH_PE_uleb128);
    uint64_t room = table->limit - table->address;
    for (size_t first = cursor.offset; cursor.offset - first < size &&
                                       cursor.offset + MIN_CALL_SITE_BYTES <= room &&
                                       !cursor.failed;) {
        if ((*budget)-- == 0)
            return false;
        read_number(&cursor, encoding); /* the call's start and size */
        read_number(&cursor, encoding);
        uint64_t pad = read_number(&cursor, encoding);
        read_number(&cursor, DW_EH_PE_uleb128); /* what it catches */
        if (pad)
            vec_push(pads, base + pad);
    }
    return table->address && !cursor.failed;
}

bool exception_tables_pads(struct image *image, const struct exception_tables *tables,
                           const struct region *region, struct addresses *pads)
{
    size_t low = 0, high = tables->count, budget = MAX_CALL_SITES;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tables->items[middle].start < region->start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < tables->count && tables->items[low].start < region->end; low++)
        if (budget-- == 0 || !read_pads(image, &tables->items[low], &budget, pads))
            return false;
    return true;
}
