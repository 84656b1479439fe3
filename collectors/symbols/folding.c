#include "collectors/symbols/folding.h"

#include "base/table.h"
#include "base/text.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_NAMED = 3,
    MOST_FOLDED = 256,
};

/* The C library gives many functions several names on purpose: strchr and index, free and cfree. */
static bool is_c_library(const struct image *image)
{
    static const char *const files[] = {"libc.so*", "libc-2.*",    "libm.so*", "libm-2.*",
                                        "ld-*.so*", "libpthread*", "ld-musl*"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_glob(files[i], image_name(image)))
            return true;
    return false;
}

/* Leaves what all spellings of a C function have in common: "open" of __libc_open and open64. */
static char *plain_spelling(const char *name)
{
    static const char *const prefixes[] = {"_", "GI_", "IO_", "libc_", "new_"};
    const char *start = name;
    for (size_t i = 0; name[0] == '_' && i < COUNT_OF(prefixes);) {
        bool found = strncmp(start, prefixes[i], strlen(prefixes[i])) == 0;
        start += found ? strlen(prefixes[i]) : 0;
        i = found ? 0 : i + 1;
    }
    size_t length = name_base_length(start);
    if (length > 2 && strncmp(start + length - 2, "64", 2) == 0)
        length -= 2;
    return xstrndup(start, length);
}

/* Equal for the names of one function. The variants of a C++ constructor demangle alike. */
static uint64_t identity_of(const char *name)
{
    char *text = name_is_mangled(name) ? name_with_parameters(name) : plain_spelling(name);
    uint64_t identity = hash_text(0, text);
    free(text);
    return identity;
}

/* DWARF may give a function of C++ without its scope and parameters. */
static bool has_symbol(const struct symbol *symbol, const char *dwarf_name)
{
    bool found = false;
    for (size_t i = 0; !found && i < symbol->name_count; i++) {
        char *shown = name_for_display(symbol->names[i]);
        size_t length = strlen(shown), tail = strlen(dwarf_name);
        found = length >= tail && strcmp(shown + length - tail, dwarf_name) == 0 &&
                (length == tail || shown[length - tail - 1] == ':');
        free(shown);
    }
    return found;
}

static const char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(function);
}

struct others {
    struct table seen;
    size_t count;
    char *list;
};

static void add_other(struct others *others, const char *name)
{
    uint64_t identity = identity_of(name);
    if (table_get(&others->seen, identity))
        return;
    table_put(&others->seen, identity, others);
    if (++others->count > MOST_NAMED)
        return;
    char *shown = name_with_parameters(name), *before = others->list;
    others->list = before ? xprintf("%s, %.200s", before, shown) : xprintf("%.200s", shown);
    free(before);
    free(shown);
}

char *folding_describe(struct image *image, const struct symbol *symbol, const char *name)
{
    /* Go's linker folds nothing, but its table and the symbols spell some names differently. */
    if ((symbol->flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY)) || is_c_library(image))
        return NULL;
    /* gold drops the symbol of a static function that it folds. */
    Dwarf_Die function;
    bool read_dwarf =
        image->is_linked_by_gold && debug_function_starting(image, symbol->address, 1, &function);
    if (symbol->name_count < 2 && !read_dwarf)
        return NULL;
    struct others others = {0};
    table_put(&others.seen, identity_of(name), &others);
    for (size_t i = 0; i < symbol->name_count; i++)
        add_other(&others, symbol->names[i]);
    for (size_t i = 0; read_dwarf && i < MOST_FOLDED &&
                       debug_function_starting(image, symbol->address, i, &function);
         i++) {
        const char *folded = name_of(&function);
        if (folded && !has_symbol(symbol, folded))
            add_other(&others, folded);
    }
    table_finish(&others.seen);
    if (others.count <= MOST_NAMED)
        return others.list;
    char *whole = xprintf("%s and %zu more", others.list, others.count - MOST_NAMED);
    free(others.list);
    return whole;
}
