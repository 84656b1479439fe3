/* A walk over the entries of a unit, in a time that grows only with its size, whatever it holds. */
#pragma once

#include <elfutils/libdw.h>

/* Returns whether to visit the entry's children too. */
typedef bool debug_visitor(void *context, Dwarf_Die *entry);

/* Visits the entries below `unit`, each before its children. False if the unit is damaged. */
bool debug_walk(Dwarf_Die *unit, debug_visitor *visit, void *context);
/* Whether the definition or an inlined copy of a function may lie below this entry. */
bool debug_may_hold_code(Dwarf_Die *entry);
