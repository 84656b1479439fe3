/*
 * Go's own table of functions and lines (pclntab), which the runtime needs and so survives
 * stripping. The layout changed in Go 1.16, 1.18 and 1.20; older ones are not read.
 */
#include "collectors/symbols/image_private.h"

#include <limits.h>

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    WORD = 8,
    HEADER_SHAPE = 0x08010000, /* after the magic: two zeros, instruction unit 1, pointer size 8 */
    MAX_FUNCTIONS = 8 << 20,
    MAX_CANDIDATE_HEADERS = 8,
    /* Words of the runtime's moduledata, which begins with a pointer to the table. */
    MODULE_FUNCTION_NAMES = 1,
    MODULE_TEXT = 22,
    /* Offsets in a function's record, counted from the end of its entry address. */
    RECORD_NAME = 0,
    RECORD_ARGUMENT_BYTES = 4,
    RECORD_STACK_TABLE = 12,
    RECORD_FILE_TABLE = 16,
    RECORD_LINE_TABLE = 20,
    RECORD_UNIT = 28,
    RECORD_FLAGS = 33,
    RECORD_FLAGS_1_20 = 37,
    FLAG_TOP_FRAME = 1,
};

struct go_table {
    uint32_t magic;
    size_t count;
    size_t field_bytes; /* of the addresses and offsets in `functions` */
    uint64_t text;      /* what its addresses are counted from */
    struct bytes names, units, files, values, functions;
};

/* A run-length table from offsets in a function's code to values. */
struct value_reader {
    struct bytes rest;
    uint64_t end; /* `value` holds up to this offset */
    uint32_t value;
};

static uint32_t take_word(struct bytes *bytes)
{
    uint64_t value = 0;
    bytes_take_varint(bytes, &value);
    return (uint32_t)value;
}

static struct value_reader start_values(const struct go_table *go, struct bytes record,
                                        size_t field)
{
    uint64_t offset = bytes_number(record, field, 4);
    return (struct value_reader){
        .rest = offset ? bytes_from(go->values, offset) : (struct bytes){0},
        .value = UINT32_MAX,
    };
}

static bool next_value(struct value_reader *reader)
{
    uint32_t change = take_word(&reader->rest);
    if (!change && reader->end)
        return false;
    uint32_t length = take_word(&reader->rest);
    reader->value += change & 1 ? ~(change >> 1) : change >> 1;
    reader->end += length;
    return length > 0;
}

static bool value_at(const struct go_table *go, struct bytes record, size_t field, uint64_t offset,
                     uint32_t *value)
{
    for (struct value_reader reader = start_values(go, record, field); next_value(&reader);) {
        *value = reader.value;
        if (offset < reader.end)
            return *value <= INT_MAX;
    }
    return false;
}

static uint64_t entry_of(const struct go_table *go, size_t index)
{
    return go->text + bytes_number(go->functions, 2 * index * go->field_bytes, go->field_bytes);
}

static struct bytes record_of(const struct go_table *go, size_t index)
{
    uint64_t offset =
        bytes_number(go->functions, (2 * index + 1) * go->field_bytes, go->field_bytes);
    return bytes_from(bytes_from(go->functions, offset), go->field_bytes);
}

static const char *file_at(const struct go_table *go, struct bytes record, uint64_t offset)
{
    uint32_t index = 0, name = 0;
    if (!value_at(go, record, RECORD_FILE_TABLE, offset, &index) ||
        !bytes_item(go->units, bytes_number(record, RECORD_UNIT, 4) + index, &name, sizeof name))
        return NULL;
    return bytes_string(go->files, name);
}

/* Go 1.26 took the start of the code out of the header, and left it in moduledata only. */
static uint64_t text_by_module_data(struct image *image, uint64_t table, uint64_t names)
{
    vec_each(segment, &image->segments) {
        if (!(segment->p_flags & PF_W))
            continue;
        uint64_t end = segment->p_vaddr + segment->p_filesz, word = 0;
        for (uint64_t at = segment->p_vaddr & ~(uint64_t)(WORD - 1); at < end; at += WORD)
            if (image_pointer_at(image, at, &word) && word == table &&
                image_pointer_at(image, at + (uint64_t)MODULE_FUNCTION_NAMES * WORD, &word) &&
                word == names && image_pointer_at(image, at + (uint64_t)MODULE_TEXT * WORD, &word))
                return word;
    }
    return 0;
}

static bool has_header(struct bytes bytes)
{
    uint64_t magic = bytes_number(bytes, 0, 4);
    return (magic == MAGIC_1_16 || magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
           bytes_number(bytes, 4, 4) == HEADER_SHAPE;
}

static bool read_header(struct image *image, uint64_t address, struct go_table *go)
{
    struct bytes bytes = image_bytes_from(image, address);
    if (!has_header(bytes))
        return false;
    *go = (struct go_table){.magic = (uint32_t)bytes_number(bytes, 0, 4),
                            .count = bytes_number(bytes, WORD, WORD)};
    bool relative = go->magic != MAGIC_1_16;
    go->field_bytes = relative ? 4 : WORD;
    size_t first = relative ? 4 : 3;
    struct bytes *parts[] = {&go->names, &go->units, &go->files, &go->values, &go->functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = bytes_from(bytes, bytes_number(bytes, (first + i) * WORD, WORD));
    if (!go->count || go->count > MAX_FUNCTIONS ||
        go->count >= go->functions.size / (2 * go->field_bytes))
        return false;
    if (relative &&
        (!image_pointer_at(image, address + UINT64_C(3) * WORD, &go->text) || !go->text))
        go->text =
            text_by_module_data(image, address, address + bytes_number(bytes, first * WORD, WORD));
    return (go->text || !relative) && ranges_find(&image->code, entry_of(go, 0));
}

static bool find_table(struct image *image, struct go_table *go)
{
    struct section section;
    if (elf_file_find_section(&image->file, ".gopclntab", &section) ||
        elf_file_find_section(&image->file, ".data.rel.ro.gopclntab", &section))
        return read_header(image, section.header.sh_addr, go);
    /* The system's linker, which cgo uses, merges the table into this section. */
    if (!elf_file_find_section(&image->file, ".data.rel.ro", &section))
        return false;
    struct bytes bytes = elf_file_section_bytes(&image->file, section.handle);
    for (size_t at = 0, tries = 0; at < bytes.size && tries < MAX_CANDIDATE_HEADERS; at += WORD) {
        if (!has_header(bytes_from(bytes, at)))
            continue;
        if (read_header(image, section.header.sh_addr + at, go))
            return true;
        tries++;
    }
    return false;
}

static const struct go_table *go_table(struct image *image)
{
    struct go_table go;
    if (!image->loaded.go && image->is_go && find_table(image, &go))
        image->go = arena_copy(image->arena, &go, 1, sizeof go);
    image->loaded.go = true;
    return image->go;
}

/* SYMBOL_SECONDARY marks every generated function for now: settle_wrappers decides. */
static bool read_function(const struct go_table *go, size_t index, struct function_name *function)
{
    struct bytes record = record_of(go, index);
    uint64_t address = entry_of(go, index), next = entry_of(go, index + 1);
    const char *name = bytes_string(go->names, bytes_number(record, RECORD_NAME, 4));
    const char *file = file_at(go, record, 0);
    if (!name || !name[0] || !file || next <= address || next - address > UINT32_MAX)
        return false;
    struct value_reader reader = start_values(go, record, RECORD_STACK_TABLE);
    while (reader.end < next - address && next_value(&reader))
        continue;
    const char *extension = strrchr(file, '.');
    *function = (struct function_name){
        .address = address,
        .name = name,
        .size = (uint32_t)MIN(reader.end, next - address),
        .flags = extension && strcmp(extension, ".s") == 0 ? SYMBOL_GO_ASSEMBLY : SYMBOL_GO,
        .binding = STB_GLOBAL,
    };
    if (strcmp(file, "<autogenerated>") == 0)
        function->flags |= SYMBOL_SECONDARY;
    size_t flags_offset = go->magic == MAGIC_1_20 ? RECORD_FLAGS_1_20 : RECORD_FLAGS;
    if (bytes_number(record, flags_offset, 1) & FLAG_TOP_FRAME)
        function->flags |= SYMBOL_NOT_CALLED;
    return true;
}

/* Generated code with the name of a written function adapts calls to it from the other convention.
 * Before Go 1.17 there is only the stack convention, and no function to spill registers. The
 * linker also drops that from a program without reflection. */
static void settle_wrappers(const struct go_table *go, struct function_name *functions,
                            size_t count)
{
    struct table written = {0};
    for (size_t i = 0; i < count; i++)
        if (!(functions[i].flags & SYMBOL_SECONDARY))
            table_put(&written, hash_text(0, functions[i].name), &functions[i]);
    bool has_registers =
        go->magic != MAGIC_1_16 || table_get(&written, hash_text(0, "runtime.spillArgs"));
    for (struct function_name *function = functions; function < functions + count; function++) {
        if ((function->flags & SYMBOL_SECONDARY) &&
            !table_get(&written, hash_text(0, function->name)))
            function->flags &= ~SYMBOL_SECONDARY;
        if (!has_registers || (function->flags & SYMBOL_SECONDARY))
            function->flags = (function->flags & ~SYMBOL_GO) | SYMBOL_GO_ASSEMBLY;
    }
    table_finish(&written);
}

void go_table_add_functions(struct image *image, struct function_names *names)
{
    const struct go_table *go = go_table(image);
    size_t first = names->count;
    uint64_t last_address = 0, name_bytes = 0;
    for (size_t i = 0;
         go && i < go->count && entry_of(go, i) >= last_address && name_bytes < MAX_NAME_BYTES;
         i++) {
        last_address = entry_of(go, i);
        struct function_name function;
        if (!ranges_find(&image->code, last_address) || !read_function(go, i, &function))
            continue;
        vec_push(names, function);
        name_bytes += strlen(function.name);
    }
    if (names->count > first)
        settle_wrappers(go, names->items + first, names->count - first);
}

/* The record of the function that holds `address`, and the offset in its code. Empty if none does.
 */
static struct bytes record_at(const struct go_table *go, uint64_t address, uint64_t *offset)
{
    if (!go || address < entry_of(go, 0) || address >= entry_of(go, go->count))
        return (struct bytes){0};
    size_t low = 0, high = go->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (entry_of(go, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    *offset = address - entry_of(go, low);
    return record_of(go, low);
}

const char *go_table_next_name(struct image *image, size_t *offset)
{
    const struct go_table *go = go_table(image);
    /* The units follow the names. */
    if (!go || go->units.size > go->names.size || *offset >= go->names.size - go->units.size)
        return NULL;
    const char *name = bytes_string(go->names, *offset);
    if (name)
        *offset += strlen(name) + 1;
    return name;
}

bool image_go_frame_size(struct image *image, uint64_t address, uint32_t *bytes)
{
    const struct go_table *go = go_table(image);
    uint64_t offset = 0;
    struct bytes record = record_at(go, address, &offset);
    return record.size && value_at(go, record, RECORD_STACK_TABLE, offset, bytes);
}

uint32_t image_go_argument_bytes(struct image *image, uint64_t address)
{
    uint64_t offset = 0;
    struct bytes record = record_at(go_table(image), address, &offset);
    return (uint32_t)bytes_number(record, RECORD_ARGUMENT_BYTES, 4);
}

bool go_table_source_line(struct image *image, uint64_t address, const char **file, int *line)
{
    const struct go_table *go = go_table(image);
    uint64_t offset = 0;
    struct bytes record = record_at(go, address, &offset);
    uint32_t number = 0;
    *file = record.size ? file_at(go, record, offset) : NULL;
    if (!*file || !value_at(go, record, RECORD_LINE_TABLE, offset, &number))
        return false;
    *line = (int)number;
    return true;
}
