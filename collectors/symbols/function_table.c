#include "collectors/symbols/function_table.h"

#include "base/text.h"
#include "collectors/symbols/image_private.h"

/* In all tables together: the file is untrusted, and its variables may overlap. */
enum {
    MAX_SLOTS = 1 << 20
};

static void read_variable(struct image *image, const Elf64_Sym *variable, size_t *slots_left,
                          struct table *addresses)
{
    size_t slots = MIN(variable->st_size / sizeof(uint64_t), *slots_left);
    *slots_left -= slots;
    for (size_t i = 0; i < slots; i++) {
        uint64_t address = 0;
        if (image_pointer_at(image, variable->st_value + i * sizeof address, &address) &&
            ranges_find(&image->code, address))
            table_put(addresses, address, image);
    }
}

void function_table_read(struct image *image, const char *glob, struct table *addresses)
{
    struct symbol_table tables[MAX_SYMBOL_TABLES];
    size_t table_count = image_symbol_tables(image, tables), slots_left = MAX_SLOTS;
    for (size_t t = 0; t < table_count; t++) {
        size_t name_bytes = 0;
        Elf64_Sym symbol;
        for (size_t i = 0; name_bytes < MAX_NAME_BYTES &&
                           bytes_item(tables[t].symbols, i, &symbol, sizeof symbol);
             i++) {
            if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT)
                continue;
            const char *name = bytes_string(tables[t].strings, symbol.st_name);
            name_bytes += name ? strlen(name) : 0;
            if (name && text_glob(glob, name))
                read_variable(image, &symbol, &slots_left, addresses);
        }
    }
}
