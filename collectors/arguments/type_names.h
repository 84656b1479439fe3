/* Types and declarations as text, in the syntax of their language. */
#pragma once

#include "collectors/arguments/types.h"

enum language {
    LANGUAGE_OTHER,
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_GO,
};

enum language language_of(Dwarf_Die unit);

/* "const Order &". Names come without their namespaces, unless DWARF has those in the name. */
const char *type_name(Dwarf_Die type, enum language language, struct arena *arena);
/* "const Order &order", "order: &Order" or "order *main.Order". */
const char *type_declaration(Dwarf_Die type, const char *name, enum language language,
                             struct arena *arena);
