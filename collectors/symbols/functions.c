/* Builds an image's list of functions from its symbol tables: one entry for each address. */
#include "collectors/arch/machine.h"
#include "collectors/arch/scan.h"
#include "collectors/symbols/fortran.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"

enum {
    MAX_ALIASES = 1024,
    MAX_NESTING = 8, /* symbols inside another that a look-up steps back over */
    MAX_COPIED_NAME_BYTES = 1024,
};

/* Entered by the kernel, the loader or a jump, with no return address of their own. */
static bool is_never_called(const char *name)
{
    static const char *const names[] = {"_start", "__restore_rt", "__start_context",
                                        "_dl_start_user", "__x86_return_thunk"};
    static const char *const prefixes[] = {"_dl_runtime_resolve", "_dl_runtime_profile", "_rt0_"};
    if (name[0] != '_')
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static uint16_t flags_by_name(const char *name, bool is_go)
{
    if (is_never_called(name))
        return SYMBOL_NOT_CALLED;
    const char *last = strrchr(name, '.');
    if (is_go || !last)
        return 0;
    const char *suffix = name + name_base_length(name);
    /* clang names the other sections of a function that it splits `.eh` and `.__part.N`. */
    if (strcmp(last, ".cold") == 0 || strstr(suffix, ".cold") || strcmp(last, ".eh") == 0 ||
        strstr(name, ".__part."))
        return SYMBOL_FRAGMENT;
    if (strstr(suffix, ".part"))
        return SYMBOL_PART;
    return *suffix ? SYMBOL_CLONE : 0;
}

static void add_table(struct image *image, struct symbol_table table, struct function_names *names)
{
    Elf64_Sym symbol;
    size_t name_bytes = 0;
    for (size_t i = 0;
         name_bytes < MAX_NAME_BYTES && bytes_item(table.symbols, i, &symbol, sizeof symbol); i++) {
        int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
            !ranges_find(&image->code, symbol.st_value) || image_in_plt(image, symbol.st_value))
            continue;
        const char *name = bytes_string(table.strings, symbol.st_name);
        name_bytes += name ? strlen(name) : MAX_STRING_BYTES;
        if (!name || !name[0] || name[0] == '.' || name[0] == '@')
            continue;
        const char *version = image->is_go ? NULL : strchr(name, '@');
        if (version && version - name <= MAX_COPIED_NAME_BYTES)
            name = arena_strndup(image->arena, name, (size_t)(version - name));
        vec_push(names, (struct function_name){
                            .address = symbol.st_value,
                            .name = name,
                            .size = (uint32_t)MIN(symbol.st_size, UINT32_MAX),
                            .flags = type == STT_GNU_IFUNC ? SYMBOL_IFUNC : 0,
                            .binding = ELF64_ST_BIND(symbol.st_info),
                            .untyped = type == STT_NOTYPE,
                        });
    }
}

/* Lower is better known: malloc before __libc_malloc, and free before the obsolete cfree. */
static uint64_t obscurity(const struct function_name *entry)
{
    uint64_t underscores = MIN(strspn(entry->name, "_"), 3);
    return (uint64_t)entry->untyped << 40 | (uint64_t) !(entry->flags & SYMBOL_IFUNC) << 39 |
           (uint64_t)(entry->binding == STB_LOCAL) << 38 | underscores << 32 | strlen(entry->name);
}

static int compare_names(const void *left, const void *right)
{
    const struct function_name *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    uint64_t rank_a = obscurity(a), rank_b = obscurity(b);
    return rank_a != rank_b ? COMPARE(rank_a, rank_b) : strcmp(a->name, b->name);
}

static bool starts_unwind_range(struct image *image, uint64_t address)
{
    const struct range *range = ranges_find(image_unwind_ranges(image), address);
    return range && range->start == address;
}

/*
 * A label without a type may be a function in assembly, a place inside one, or a table among the
 * code, which a probe would corrupt. It stays only if it has an unwind entry or something calls it.
 */
static void drop_doubtful_labels(struct image *image, struct function_names *names)
{
    struct table doubtful = {0};
    uint64_t typed_address = UINT64_MAX, covered_end = 0;
    vec_each(entry, names) {
        if (!entry->untyped) {
            typed_address = entry->address;
            covered_end = MAX(covered_end, entry->address + entry->size);
        } else if (entry->address == typed_address || entry->address < covered_end) {
            continue;
        } else if (starts_unwind_range(image, entry->address)) {
            entry->untyped = false;
        } else {
            table_put(&doubtful, entry->address, entry);
        }
    }
    vec_each(code, &image->code) {
        struct bytes bytes =
            bytes_slice(image_bytes_from(image, code->start), 0, code->end - code->start);
        uint64_t target = 0;
        for (size_t at = 0; doubtful.count && scan_next_call(bytes, code->start, &at, &target);) {
            struct function_name *called = table_remove(&doubtful, target);
            if (called)
                called->untyped = false;
        }
    }
    table_finish(&doubtful);
    size_t kept = 0;
    vec_each(entry, names)
        if (!entry->untyped)
            names->items[kept++] = *entry;
    names->count = kept;
}

static bool has_name(const struct symbol *symbol, const char *name)
{
    for (size_t i = 0; i < symbol->name_count; i++)
        if (strcmp(symbol->names[i], name) == 0)
            return true;
    return false;
}

static struct symbol *merge_aliases(struct image *image, const struct function_names *names)
{
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        count += i == 0 || names->items[i].address != names->items[i - 1].address;
    struct symbol *symbols = arena_new(image->arena, struct symbol, count);
    const char **texts = arena_new(image->arena, const char *, names->count);
    struct symbol *symbol = NULL;
    vec_each(entry, names) {
        if (!symbol || symbol->address != entry->address) {
            symbol = &symbols[image->symbol_count++];
            *symbol = (struct symbol){.address = entry->address, .names = texts};
        }
        symbol->size = MAX(symbol->size, entry->size);
        symbol->flags |= entry->flags;
        if (symbol->name_count < MAX_ALIASES && !has_name(symbol, entry->name)) {
            *texts++ = entry->name;
            symbol->name_count++;
        }
    }
    return symbols;
}

static void settle_size(struct image *image, struct symbol *symbol, uint64_t next_address)
{
    uint64_t room =
        MIN(ranges_find(&image->code, symbol->address)->end - symbol->address, UINT32_MAX);
    if (symbol->size && symbol->size <= room)
        return;
    const struct range *unwind = ranges_find(image_unwind_ranges(image), symbol->address);
    if (unwind) {
        symbol->size = (uint32_t)MIN(unwind->end - symbol->address, room);
    } else {
        symbol->size = (uint32_t)MIN(next_address - symbol->address, room);
        symbol->flags |= SYMBOL_SIZE_UNSURE;
    }
}

static uint64_t hash_base_name(const char *name)
{
    size_t length = name_base_length(name);
    if (!name[length])
        return hash_text(0, name);
    char *base = xstrndup(name, length);
    uint64_t hash = hash_text(0, base);
    free(base);
    return hash;
}

static void pair_parts(struct symbol *symbols, size_t count)
{
    struct table parts = {0}, heads = {0};
    for (struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->flags & SYMBOL_PART)
            table_put(&parts, hash_base_name(symbol->names[0]), symbol);
    for (struct symbol *symbol = symbols; parts.count && symbol < symbols + count; symbol++) {
        if (symbol->flags & (SYMBOL_PART | SYMBOL_FRAGMENT))
            continue;
        for (size_t i = 0; i < symbol->name_count; i++) {
            uint64_t key = hash_base_name(symbol->names[i]);
            if (table_get(&parts, key)) {
                symbol->flags |= SYMBOL_SPLIT;
                table_put(&heads, key, symbol);
            }
        }
    }
    for (struct symbol *symbol = symbols; heads.count && symbol < symbols + count; symbol++)
        if ((symbol->flags & SYMBOL_PART) && table_get(&heads, hash_base_name(symbol->names[0])))
            symbol->flags |= SYMBOL_SECONDARY;
    table_finish(&parts);
    table_finish(&heads);
}

static bool holds_fortran(struct symbol_table dynamic, const struct function_names *names)
{
    static const char library[] = "libgfortran";
    vec_each(function, names)
        if (fortran_is_marked_by(function->name))
            return true;
    return dynamic.strings.size &&
           memmem(dynamic.strings.data, dynamic.strings.size, library, strlen(library));
}

static void load_functions(struct image *image)
{
    struct function_names names = {0};
    struct symbol_table tables[MAX_SYMBOL_TABLES];
    size_t table_count = image_symbol_tables(image, tables);
    for (size_t i = 0; i < table_count; i++)
        add_table(image, tables[i], &names);
    size_t named_by_elf = names.count;
    go_table_add_functions(image, &names);
    image->has_local_names = table_count > 1 || names.count > named_by_elf;
    vec_sort(&names, compare_names);
    drop_doubtful_labels(image, &names);
    uint16_t language = holds_fortran(tables[0], &names) ? SYMBOL_FORTRAN : 0;
    struct symbol *symbols = merge_aliases(image, &names);
    vec_finish(&names);

    size_t count = image->symbol_count;
    for (size_t i = 0; i < count; i++) {
        bool is_go = symbols[i].flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY);
        symbols[i].flags |= flags_by_name(symbols[i].names[0], is_go) | language;
        settle_size(image, &symbols[i], i + 1 < count ? symbols[i + 1].address : UINT64_MAX);
        if (image->is_program && symbols[i].address == image->file.header.e_entry)
            symbols[i].flags |= SYMBOL_NOT_CALLED;
    }
    pair_parts(symbols, count);
    image->symbols = symbols;
    image_trim(image);
}

const struct symbol *image_symbols(struct image *image, size_t *count)
{
    if (!image->loaded.symbols) {
        image->loaded.symbols = true;
        load_functions(image);
    }
    *count = image->symbol_count;
    return image->symbols;
}

bool image_is_stripped(struct image *image)
{
    size_t count = 0;
    image_symbols(image, &count);
    return !image->has_local_names;
}

const struct symbol *image_symbol_at(struct image *image, uint64_t address)
{
    size_t low = 0, high = 0;
    const struct symbol *symbols = image_symbols(image, &high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MIN(low, MAX_NESTING); back++) {
        const struct symbol *symbol = &symbols[low - back];
        if (address - symbol->address >= symbol->size)
            continue;
        /* A guessed size may reach over nameless functions, which the unwind table knows. */
        if ((symbol->flags & SYMBOL_SIZE_UNSURE) &&
            ranges_find(image_unwind_ranges(image), address))
            return NULL;
        return symbol;
    }
    return NULL;
}

bool image_bounds_at(struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct symbol *symbol = image_symbol_at(image, address);
    if (symbol) {
        *start = symbol->address;
        *end = symbol->address + symbol->size;
        return true;
    }
    const struct range *range = ranges_find(image_unwind_ranges(image), address);
    if (range) {
        *start = range->start;
        *end = range->end;
    }
    return range != NULL;
}

const char *image_entry_refusal(struct image *image, uint64_t address)
{
    static const char not_called[] = "is never called: the kernel or the loader jumps to it";
    static const char fragment[] = "is a piece of another function, which jumps to it";
    if (!ranges_find(&image->code, address))
        return "is not in the file's code";
    if (image_in_plt(image, address))
        return "is a PLT stub; name the function that it leads to";
    const struct symbol *symbol = image_symbol_at(image, address);
    if (symbol ? symbol->address != address : !starts_unwind_range(image, address))
        return "is not the start of a function by the symbols or the unwind table, and a probe "
               "inside an instruction would crash the program";
    if (symbol ? symbol->flags & SYMBOL_NOT_CALLED : address == image->file.header.e_entry)
        return not_called;
    if (symbol ? symbol->flags & SYMBOL_FRAGMENT : !image_unwinds_as_entry(image, address))
        return fragment;
    struct bytes code = image_bytes_from(image, address);
    return machine_is_signal_return(code.data, code.size) ? not_called : NULL;
}
