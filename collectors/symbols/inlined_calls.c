/* Which inlined calls an address is in, by DWARF. */
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/scopes.h"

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
        calls[count] = (struct inlined_call){entry_function_name(image, &scope),
                                             entry_file(&scope, DW_AT_call_file),
                                             entry_integer(&scope, DW_AT_call_line)};
        count += calls[count].name != NULL;
    }
    return count;
}
