/* From a type to what calling conventions need to know of it. */
#pragma once

#include "collectors/arch/convention.h"
#include "collectors/arguments/types.h"

/* False if it is not certain how a value of this type is passed. */
bool type_layout_read(struct type_reader *reader, Dwarf_Die type, struct type_layout *layout);
