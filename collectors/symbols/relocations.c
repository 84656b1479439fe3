/* What the loader writes into an image: imported functions, and pointers to the image itself. */
#include "collectors/symbols/image_private.h"

#include "collectors/arch/machine.h"

enum {
    MAX_TABLES = 4,
    MAX_RELOCATIONS = 16 << 20,
};

static size_t find_tables(const struct image *image, struct bytes tables[MAX_TABLES])
{
    static const int64_t tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        tables[count] = bytes_slice(image_bytes_from(image, image_dynamic_value(image, tags[i][0])),
                                    0, image_dynamic_value(image, tags[i][1]));
        count += tables[count].size > 0;
    }
    /* A static program has no dynamic section, and applies its IFUNC relocations itself. */
    for (struct section section = {0}; !image->dynamic.size && count < MAX_TABLES &&
                                       elf_file_next_section(&image->file, &section);)
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            tables[count++] = elf_file_section_bytes(&image->file, section.handle);
    for (size_t i = 0; i < count; i++)
        tables[i].size = MIN(tables[i].size, MAX_RELOCATIONS * sizeof(Elf64_Rela));
    return count;
}

static const char *import_name(struct symbol_table table, const Elf64_Rela *entry)
{
    uint32_t type = ELF64_R_TYPE(entry->r_info);
    if (type == MACHINE_RELOCATION_IRELATIVE)
        return "";
    Elf64_Sym symbol;
    if ((type != MACHINE_RELOCATION_JUMP_SLOT && type != MACHINE_RELOCATION_GLOB_DAT) ||
        !bytes_item(table.symbols, ELF64_R_SYM(entry->r_info), &symbol, sizeof symbol))
        return NULL;
    const char *name = bytes_string(table.strings, symbol.st_name);
    return name && name[0] ? name : NULL;
}

static int compare_slots(const void *left, const void *right)
{
    const struct relocation *a = left, *b = right;
    return COMPARE(a->slot, b->slot);
}

const struct relocations *image_imports(struct image *image)
{
    if (image->loaded.imports)
        return &image->imports;
    image->loaded.imports = true;
    struct symbol_table symbols = image_dynamic_symbols(image);
    struct bytes tables[MAX_TABLES];
    size_t table_count = find_tables(image, tables);
    for (size_t t = 0; t < table_count; t++) {
        Elf64_Rela entry;
        for (size_t i = 0; bytes_item(tables[t], i, &entry, sizeof entry); i++) {
            const char *name = import_name(symbols, &entry);
            if (name)
                vec_push(&image->imports,
                         (struct relocation){entry.r_offset, (uint64_t)entry.r_addend, name});
        }
    }
    vec_sort(&image->imports, compare_slots);
    return &image->imports;
}

const char *image_import_at(struct image *image, uint64_t slot)
{
    const struct relocations *imports = image_imports(image);
    if (!imports->count)
        return NULL;
    const struct relocation key = {.slot = slot};
    const struct relocation *found =
        bsearch(&key, imports->items, imports->count, sizeof key, compare_slots);
    return found ? found->name : NULL;
}

uint64_t image_import_slot(struct image *image, const char *name)
{
    vec_each(import, image_imports(image))
        if (strcmp(import->name, name) == 0)
            return import->slot;
    return 0;
}

bool image_imports_name(struct image *image, const char *name)
{
    return image_import_slot(image, name) != 0;
}

/* Linkers sort most relocations by address, so the head of each table is searched where it lies and
 * only the rest is indexed. */
static void index_pointers(struct image *image)
{
    struct bytes tables[MAX_TABLES];
    size_t table_count = find_tables(image, tables);
    for (size_t t = 0; t < table_count; t++) {
        Elf64_Rela entry;
        size_t i = 0;
        for (uint64_t last = 0;
             bytes_item(tables[t], i, &entry, sizeof entry) && entry.r_offset >= last; i++)
            last = entry.r_offset;
        vec_push(&image->sorted_pointers, bytes_slice(tables[t], 0, i * sizeof entry));
        for (; bytes_item(tables[t], i, &entry, sizeof entry); i++)
            table_put(&image->other_pointers, entry.r_offset,
                      (void *)(tables[t].data + i * sizeof entry));
    }
}

static int compare_with_stored(const void *address, const void *stored)
{
    uint64_t wanted = *(const uint64_t *)address, slot = 0;
    memcpy(&slot, stored, sizeof slot);
    return COMPARE(wanted, slot);
}

bool image_constant_at(struct image *image, uint64_t slot, uint64_t *value)
{
    return slot >= image->got.start && slot < image->got.end && !image_import_at(image, slot) &&
           image_pointer_at(image, slot, value);
}

bool image_pointer_at(struct image *image, uint64_t address, uint64_t *value)
{
    if (!image->loaded.pointers) {
        image->loaded.pointers = true;
        index_pointers(image);
    }
    Elf64_Rela entry;
    const void *stored = table_get(&image->other_pointers, address);
    vec_each(table, &image->sorted_pointers)
        if (!stored && table->size)
            stored = bsearch(&address, table->data, table->size / sizeof entry, sizeof entry,
                             compare_with_stored);
    if (!stored)
        return bytes_item(image_bytes_from(image, address), 0, value, sizeof *value);
    memcpy(&entry, stored, sizeof entry);
    *value = (uint64_t)entry.r_addend;
    return ELF64_R_TYPE(entry.r_info) == MACHINE_RELOCATION_RELATIVE;
}
