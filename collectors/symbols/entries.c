#include "collectors/symbols/entries.h"

#include <dwarf.h>

Dwarf_Die entry_reference(Dwarf_Die entry, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Die other;
    return entry.addr && dwarf_formref_die(dwarf_attr_integrate(&entry, attribute, &found), &other)
               ? other
               : (Dwarf_Die){0};
}

Dwarf_Die entry_type(Dwarf_Die entry)
{
    Dwarf_Die type = entry_reference(entry, DW_AT_type);
    Dwarf_Die in_type_unit = entry_reference(type, DW_AT_signature);
    return in_type_unit.addr ? in_type_unit : type;
}

const char *entry_name(Dwarf_Die entry)
{
    const char *name = entry.addr ? dwarf_diename(&entry) : NULL;
    return name ? name : "";
}

bool entry_flag(Dwarf_Die entry, unsigned attribute)
{
    Dwarf_Attribute found;
    bool flag = false;
    return entry.addr &&
           dwarf_formflag(dwarf_attr_integrate(&entry, attribute, &found), &flag) == 0 && flag;
}

bool entry_number(Dwarf_Die entry, unsigned attribute, uint64_t *number)
{
    Dwarf_Attribute found;
    return entry.addr &&
           dwarf_formudata(dwarf_attr_integrate(&entry, attribute, &found), number) == 0;
}
