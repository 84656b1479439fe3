/* Opens the units of loaded DWARF. libdw remembers what it reads, so each thread has its own. */
#pragma once

#include "collectors/symbols/debug_data.h"

struct unit_reader;

/* It reads the header of every unit. `data` must outlive it. */
struct unit_reader *unit_reader_create(const struct debug_data *data);
void unit_reader_destroy(struct unit_reader *reader);

/* The unit's entry in the main file, which for a split unit is the skeleton. It serves for lines.
 */
bool unit_reader_skeleton(struct unit_reader *reader, const struct debug_unit *unit,
                          Dwarf_Die *entry);
/* The unit's full entry. */
bool unit_reader_open(struct unit_reader *reader, const struct debug_unit *unit, Dwarf_Die *entry,
                      struct error *error);
/* Frees what opening a split unit has taken. Its entries become invalid. */
void unit_reader_close(struct unit_reader *reader, const struct debug_unit *unit);
