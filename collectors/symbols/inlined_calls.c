/* Which inlined calls an address is in, by DWARF. */
#include "collectors/symbols/image_private.h"

#include <dwarf.h>

enum {
    MOST_DEPTH = 64,
    MOST_ENTRIES = 1 << 20, /* for one address */
};

/* Makes `scope` its child that holds the address, looking through namespaces and types. */
static bool descend(Dwarf_Die *scope, uint64_t address, int depth, int *budget)
{
    Dwarf_Die child;
    if (depth == MOST_DEPTH || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
                       tag == DW_TAG_lexical_block;
        bool is_container =
            tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type;
        Dwarf_Die inner = child;
        if (is_code ? dwarf_haspc(&child, address) > 0
                    : is_container && descend(&inner, address, depth + 1, budget)) {
            *scope = inner;
            return true;
        }
    } while (--*budget > 0 && dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static struct inlined_call call_of(Dwarf_Die *unit, Dwarf_Die *entry)
{
    struct inlined_call call = {.name = text_of(entry, DW_AT_linkage_name)};
    if (!call.name)
        call.name = text_of(entry, DW_AT_name);
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(entry, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(entry, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        call.file = dwarf_filesrc(files, file, NULL, NULL);
        call.line = (int)MIN(line, INT32_MAX);
    }
    return call;
}

size_t image_inlined_at(struct image *image, uint64_t address, struct inlined_call *calls,
                        size_t capacity)
{
    Dwarf_Die unit;
    if (!image_unit_at(image, address, &unit))
        return 0;
    size_t count = 0;
    int budget = MOST_ENTRIES;
    Dwarf_Die scope = unit;
    for (int depth = 0; count < capacity && descend(&scope, address, depth, &budget); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        calls[count] = call_of(&unit, &scope);
        count += calls[count].name != NULL;
    }
    return count;
}
