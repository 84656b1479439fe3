/* Finding entries by their names in the source: global variables, and the types that a unit only
 * declares. */
#pragma once

#include "collectors/arguments/types.h"

/* "std::__cxx11::basic_string<...>": with its namespaces and classes. The caller frees it. */
char *scope_qualified_name(struct type_reader *reader, Dwarf_Die entry);

/* If the type is a declaration, its definition in another unit, if there is one. Otherwise itself.
 */
Dwarf_Die scope_definition(struct type_reader *reader, Dwarf_Die type);

/*
 * Looks for the variable with a fixed address that `name` means in `function`: one of its own, one
 * of its unit, or any other. Leading namespaces may be left out. Returns how many there are to
 * choose from, up to 2.
 */
size_t scope_variable(struct type_reader *reader, Dwarf_Die function, const char *name,
                      Dwarf_Die *variable);
