/* The functions of one unit that have code, by address. */
#pragma once

#include "collectors/symbols/range_map.h"

struct unit_functions {
    VEC(Dwarf_Die) entries;
    struct range_map code; /* to indexes of `entries` */
    bool is_damaged;       /* then only those before the damage are listed */
};

/* `lowest` is as in range_map_add. */
struct unit_functions *unit_functions_create(Dwarf_Die *unit, uint64_t lowest);
void unit_functions_destroy(struct unit_functions *functions);
