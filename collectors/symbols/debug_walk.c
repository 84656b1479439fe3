#include "collectors/symbols/debug_walk.h"

#include <dwarf.h>

static const uint8_t *end_of_unit(Dwarf_Die *unit)
{
    Dwarf_Off offset = dwarf_dieoffset(unit), next = 0;
    if (dwarf_nextcu(dwarf_cu_getdwarf(unit->cu), offset - dwarf_cuoffset(unit), &next, NULL, NULL,
                     NULL, NULL) != 0)
        return NULL;
    return (const uint8_t *)unit->addr + (next - offset);
}

/*
 * Entries lie in the order of the walk, and a zero ends each list of children. Asking libdw for a
 * parent's sibling would read all of its children again, so the walk steps over those zeros itself.
 */
bool debug_walk(Dwarf_Die *unit, debug_visitor *visit, void *context)
{
    const uint8_t *end = end_of_unit(unit);
    Dwarf_Die entry, next;
    int status = end ? dwarf_child(unit, &entry) : -1;
    while (status == 0) {
        status = visit(context, &entry) ? dwarf_child(&entry, &next) : 1;
        if (status == 1)
            status = dwarf_siblingof(&entry, &next);
        if (status == 1 && next.addr) {
            uint8_t *at = next.addr;
            while (at < end && !*at)
                at++;
            next = (Dwarf_Die){.addr = at, .cu = unit->cu};
            status = at < end ? 0 : 1;
        }
        entry = next;
    }
    return status == 1;
}

bool debug_may_hold_code(Dwarf_Die *entry)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_subprogram:
        return !dwarf_hasattr(entry, DW_AT_declaration);
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}
