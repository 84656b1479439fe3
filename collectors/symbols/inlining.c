/* An index, from DWARF, of which functions were inlined into which, and which share their code. */
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_DEPTH = 128,
    MAX_FOLDED = 256,
    MAX_ENTRIES = 20 * 1000 * 1000, /* a few seconds of reading */
};

struct inlined {
    const char *name;
    VEC(const char *) hosts;
};

struct inlining {
    VEC(struct inlined *) functions;
    struct table by_name;
    struct table by_address; /* the address of folded functions, to their `struct folded` */
};

struct folded VEC_OF(const char *);

struct walk {
    struct inlining *index;
    struct table pairs;
    struct table starts; /* an address to the name of the first function there */
    size_t entries_left;
};

static const char *function_name(Dwarf_Die *entry)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(entry, kinds[i], &attribute));
        if (name)
            return name;
    }
    return NULL;
}

static void record(struct walk *walk, const char *name, const char *host)
{
    /* GCC describes the head of a split function as inlined into the function itself. */
    if (!name || !host || strcmp(name, host) == 0)
        return;
    uint64_t key = hash_text(0, name), pair = hash_text(key, host);
    if (table_get(&walk->pairs, pair))
        return;
    struct inlined *function = table_get(&walk->index->by_name, key);
    if (!function) {
        function = xcalloc(1, sizeof *function);
        function->name = name;
        table_put(&walk->index->by_name, key, function);
        vec_push(&walk->index->functions, function);
    }
    table_put(&walk->pairs, pair, function);
    vec_push(&function->hosts, host);
}

static void record_start(struct walk *walk, Dwarf_Die *function)
{
    Dwarf_Addr address = 0;
    const char *name = dwarf_lowpc(function, &address) == 0 ? function_name(function) : NULL;
    if (!name || !address)
        return;
    const char *first = table_get(&walk->starts, address);
    if (!first)
        table_put(&walk->starts, address, (void *)name);
    if (!first || strcmp(first, name) == 0)
        return;
    struct folded *folded = table_get(&walk->index->by_address, address);
    if (!folded) {
        folded = xcalloc(1, sizeof *folded);
        table_put(&walk->index->by_address, address, folded);
        vec_push(folded, first);
    }
    if (folded->count < MAX_FOLDED)
        vec_push(folded, name);
}

static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static void walk_unit(struct walk *walk, Dwarf_Die *unit)
{
    struct level {
        Dwarf_Die entry;
        const char *host;
    } levels[MAX_DEPTH];
    levels[0].host = NULL;
    int depth = dwarf_child(unit, &levels[0].entry) == 0 ? 0 : -1;
    for (; depth >= 0 && walk->entries_left; walk->entries_left--) {
        Dwarf_Die *entry = &levels[depth].entry;
        int tag = dwarf_tag(entry);
        if (tag == DW_TAG_inlined_subroutine)
            record(walk, function_name(entry), levels[depth].host);
        else if (tag == DW_TAG_subprogram)
            record_start(walk, entry);
        if (may_hold_code(tag) && depth + 1 < MAX_DEPTH &&
            !dwarf_hasattr(entry, DW_AT_declaration) &&
            dwarf_child(entry, &levels[depth + 1].entry) == 0) {
            levels[depth + 1].host =
                tag == DW_TAG_subprogram ? function_name(entry) : levels[depth].host;
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&levels[depth].entry, &levels[depth].entry) != 0)
            depth--;
    }
}

static const struct inlining *inlining(struct image *image)
{
    if (image->inlining)
        return image->inlining;
    image->inlining = xcalloc(1, sizeof *image->inlining);
    struct walk walk = {.index = image->inlining, .entries_left = MAX_ENTRIES};
    Dwarf *dwarf = image_dwarf(image);
    size_t header_size = 0;
    /* Not dwarf_get_units: that opens the split DWARF files that a unit names. */
    for (Dwarf_Off offset = 0, next = 0;
         dwarf && walk.entries_left &&
         dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        Dwarf_Die unit;
        if (dwarf_offdie(dwarf, offset + header_size, &unit))
            walk_unit(&walk, &unit);
    }
    table_finish(&walk.pairs);
    table_finish(&walk.starts);
    image_trim(image);
    return image->inlining;
}

void inlining_destroy(struct inlining *index)
{
    if (!index)
        return;
    vec_each(function, &index->functions)
        vec_finish(&(*function)->hosts);
    vec_finish(&index->functions);
    table_finish_freeing(&index->by_name);
    table_each(entry, &index->by_address)
        vec_finish((struct folded *)entry->value);
    table_finish_freeing(&index->by_address);
    free(index);
}

const char *image_folded_function(struct image *image, uint64_t address, size_t index)
{
    const struct folded *folded = table_get(&inlining(image)->by_address, address);
    return folded && index < folded->count ? folded->items[index] : NULL;
}

const char *image_inlined_function(struct image *image, size_t index)
{
    const struct inlining *all = inlining(image);
    return index < all->functions.count ? all->functions.items[index]->name : NULL;
}

size_t image_inlined_into(struct image *image, const char *name, const char **hosts,
                          size_t capacity)
{
    const struct table *by_name = &inlining(image)->by_name;
    const struct inlined *function = table_get(by_name, hash_text(0, name));
    if (!function && by_name->count) {
        /* DWARF knows a clone, or a static function of C++, by its plain name only. */
        char *plain = name_for_display(name);
        function = table_get(by_name, hash_text(0, plain));
        free(plain);
    }
    if (!function)
        return 0;
    for (size_t i = 0; i < MIN(capacity, function->hosts.count); i++)
        hosts[i] = function->hosts.items[i];
    return function->hosts.count;
}
