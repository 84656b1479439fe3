/* Where exceptions land, from the tables of call sites that `.eh_frame` points to. */
#include "collectors/symbols/image_private.h"

#include <dwarf.h>

enum {
    MAX_CALL_SITES = 100000,
    MIN_CALL_SITE_BYTES = 4,
};

/* After a failure it reads zeros. */
struct cursor {
    struct frames table;
    size_t offset;
    bool failed;
};

static uint8_t read_byte(struct cursor *cursor)
{
    cursor->failed |= cursor->offset >= cursor->table.bytes.size;
    return (uint8_t)bytes_number(cursor->table.bytes, cursor->offset++, 1);
}

static uint64_t read_value(struct cursor *cursor, uint8_t encoding)
{
    uint64_t value = 0;
    cursor->failed |= !frames_read_pointer(&cursor->table, encoding, &cursor->offset, &value);
    return cursor->failed ? 0 : value;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct exception_table *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static int compare_starts(const void *left, const void *right)
{
    const struct exception_table *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Each section of a function that clang has split has a table, and the size that one gives for its
 * call sites runs on through those of the others. So a table ends where the next starts. */
void exception_tables_settle(struct exception_tables *tables)
{
    vec_sort(tables, compare_addresses);
    for (size_t i = tables->count; i-- > 1;) {
        struct exception_table *table = &tables->items[i - 1], *next = &tables->items[i];
        table->limit = next->address == table->address ? next->limit : next->address;
    }
    vec_sort(tables, compare_starts);
}

static bool read_pads(struct image *image, const struct exception_table *table, size_t *budget,
                      struct landing_pads *pads)
{
    struct cursor cursor = {.table = {image_bytes_from(image, table->address), table->address}};
    uint64_t base = table->start;
    uint8_t encoding = read_byte(&cursor);
    if (encoding != DW_EH_PE_omit) {
        base = read_value(&cursor, encoding);
        if (!base && !image_pointer_at(image, table->address + 1, &base))
            return false;
    }
    if (read_byte(&cursor) != DW_EH_PE_omit)
        read_value(&cursor, DW_EH_PE_uleb128); /* where the types are */
    encoding = read_byte(&cursor);
    uint64_t size = read_value(&cursor, DW_EH_PE_uleb128);
    uint64_t end = MIN(cursor.offset + size, table->limit - table->address);
    while (cursor.offset + MIN_CALL_SITE_BYTES <= end && !cursor.failed) {
        if ((*budget)-- == 0)
            return false;
        uint64_t calls = table->start + read_value(&cursor, encoding);
        uint64_t calls_end = calls + read_value(&cursor, encoding);
        uint64_t pad = read_value(&cursor, encoding);
        read_value(&cursor, DW_EH_PE_uleb128); /* what it catches */
        if (pad)
            vec_push(pads, (struct landing_pad){base + pad, calls, calls_end});
    }
    return table->address && !cursor.failed;
}

bool image_landing_pads(struct image *image, uint64_t start, uint64_t end,
                        struct landing_pads *pads)
{
    const struct exception_tables *tables = image_exception_tables(image);
    size_t low = 0, high = tables->count, budget = MAX_CALL_SITES;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tables->items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < tables->count && tables->items[low].start < end; low++)
        if (budget-- == 0 || !read_pads(image, &tables->items[low], &budget, pads))
            return false;
    return true;
}
