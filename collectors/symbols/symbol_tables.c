/* Finds the ELF symbol tables that describe an image, in it and in its debug files. */
#include "collectors/symbols/image_private.h"

enum {
    MAX_TABLE_SYMBOLS = 16 << 20,
    MAX_KNOWN_VARIABLES = 1 << 14,
};

static struct symbol_table bounded(struct symbol_table table)
{
    table.symbols.size = MIN(table.symbols.size, MAX_TABLE_SYMBOLS * sizeof(Elf64_Sym));
    return table;
}

static struct symbol_table find_table(const struct elf_file *file, uint32_t type)
{
    for (struct section section = {0}; file && elf_file_next_section(file, &section);)
        if (section.header.sh_type == type)
            return bounded((struct symbol_table){
                elf_file_section_bytes(file, section.handle),
                elf_file_section_bytes(file, elf_getscn(file->elf, section.header.sh_link)),
            });
    return (struct symbol_table){0};
}

/* Without section headers only the loader's hash table tells: its last chain ends the symbols. */
static uint64_t count_dynamic_symbols(const struct image *image)
{
    uint64_t address = image_dynamic_value(image, DT_HASH);
    if (address)
        return bytes_number(image_bytes_from(image, address), 4, 4);
    address = image_dynamic_value(image, DT_GNU_HASH);
    if (!address)
        return 0;
    struct bytes hash = image_bytes_from(image, address);
    uint64_t bucket_count = bytes_number(hash, 0, 4), first = bytes_number(hash, 4, 4);
    struct bytes buckets = bytes_from(hash, 16 + 8 * bytes_number(hash, 8, 4));
    struct bytes chains = bytes_from(buckets, 4 * bucket_count);
    uint64_t last = 0;
    uint32_t word = 0;
    for (size_t i = 0; i < MIN(bucket_count, MAX_TABLE_SYMBOLS) && bytes_item(buckets, i, &word, 4);
         i++)
        last = MAX(last, word);
    if (last < first)
        return first;
    while (last < MAX_TABLE_SYMBOLS && bytes_item(chains, last - first, &word, 4) && !(word & 1))
        last++;
    return last + 1;
}

struct symbol_table image_dynamic_symbols(const struct image *image)
{
    struct symbol_table table = find_table(&image->file, SHT_DYNSYM);
    uint64_t address = image_dynamic_value(image, DT_SYMTAB);
    if (table.symbols.size || !address)
        return table;
    return bounded((struct symbol_table){
        bytes_slice(image_bytes_from(image, address), 0,
                    count_dynamic_symbols(image) * sizeof(Elf64_Sym)),
        image_bytes_from(image, image_dynamic_value(image, DT_STRTAB)),
    });
}

size_t image_symbol_tables(struct image *image, struct symbol_table tables[MAX_SYMBOL_TABLES])
{
    size_t count = 0;
    tables[count++] = image_dynamic_symbols(image);
    struct symbol_table own = find_table(&image->file, SHT_SYMTAB);
    if (own.symbols.size)
        tables[count++] = own;
    /* `strip --discard-all` leaves a table, but the debug file has the fuller one. */
    struct symbol_table separate = find_table(image_debug_file(image), SHT_SYMTAB);
    if (!separate.symbols.size && !own.symbols.size)
        separate = find_table(image_mini_debug_file(image), SHT_SYMTAB);
    if (separate.symbols.size > own.symbols.size)
        tables[count++] = separate;
    return count;
}

bool image_find_raw_symbol(struct image *image, const char *name, Elf64_Sym *found)
{
    struct symbol_table tables[MAX_SYMBOL_TABLES];
    size_t table_count = image_symbol_tables(image, tables), size = strlen(name) + 1;
    bool seen = false;
    for (size_t t = 0; t < table_count; t++) {
        Elf64_Sym symbol;
        for (size_t i = 0; bytes_item(tables[t].symbols, i, &symbol, sizeof symbol); i++) {
            struct bytes text = bytes_slice(tables[t].strings, symbol.st_name, size);
            if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) == STT_FILE ||
                !text.size || memcmp(text.data, name, size) != 0)
                continue;
            if (seen && found->st_value != symbol.st_value)
                return false;
            *found = symbol;
            seen = true;
        }
    }
    return seen;
}

bool image_variable(struct image *image, const char *name, uint64_t *address)
{
    Elf64_Sym symbol;
    if (!image_find_raw_symbol(image, name, &symbol) || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT)
        return false;
    *address = symbol.st_value;
    return true;
}

static struct variable find_variable(struct image *image, uint64_t address)
{
    struct symbol_table tables[MAX_SYMBOL_TABLES];
    for (size_t t = image_symbol_tables(image, tables); t-- > 0;) {
        Elf64_Sym symbol;
        for (size_t i = 0; bytes_item(tables[t].symbols, i, &symbol, sizeof symbol); i++)
            if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
                address - symbol.st_value < symbol.st_size)
                return (struct variable){bytes_string(tables[t].strings, symbol.st_name),
                                         symbol.st_value, symbol.st_size};
    }
    return (struct variable){0};
}

bool image_variable_at(struct image *image, uint64_t address, struct variable *variable)
{
    if (address >= image->memory_end)
        return false;
    const struct variable *known = table_get(&image->variables, address);
    *variable = known ? *known : find_variable(image, address);
    if (!known && image->variables.count < MAX_KNOWN_VARIABLES)
        table_put(&image->variables, address,
                  arena_copy(image->arena, variable, 1, sizeof *variable));
    return variable->name != NULL;
}
