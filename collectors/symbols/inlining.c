/* An index, from DWARF, of which functions were inlined into which. */
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_DEPTH = 128,
    MAX_ENTRIES = 20 * 1000 * 1000, /* a few seconds of reading */
};

struct inlined {
    const char *name;
    VEC(const char *) hosts;
};

struct inlining {
    VEC(struct inlined *) functions;
    struct table by_name;
};

struct walk {
    struct inlining *index;
    struct table pairs;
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
    struct debug_units units = {0};
    debug_units_naming(image, &(struct pattern){.glob = "*"}, &units, NULL);
    Dwarf_Die unit;
    vec_each(offset, &units)
        if (walk.entries_left && debug_unit_open(image, *offset, &unit, NULL))
            walk_unit(&walk, &unit);
    vec_finish(&units);
    table_finish(&walk.pairs);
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
    free(index);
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
