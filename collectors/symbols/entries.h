/*
 * The attributes of a DWARF entry, or of the one that it completes or is a copy of. A zeroed entry
 * stands for none, and has no attributes.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

Dwarf_Die entry_reference(Dwarf_Die entry, unsigned attribute);
Dwarf_Die entry_type(Dwarf_Die entry);
const char *entry_name(Dwarf_Die entry); /* "" if it has none */
bool entry_flag(Dwarf_Die entry, unsigned attribute);
bool entry_number(Dwarf_Die entry, unsigned attribute, uint64_t *number);
