/* Finds the sections of a split unit, in the program's .dwp package or in its own .dwo file. */
#pragma once

#include "collectors/symbols/debug_data.h"

struct split_file {
    struct debug_sections sections; /* the unit's part of each; in a package, all of the strings */
    bool is_in_package;
    bool borrows_names, spells_scopes; /* see abbreviations.h */
    struct debug_source dwo;
};

/* Finish `file` also after a failure. */
bool split_file_open(struct split_file *file, const struct debug_data *data,
                     const struct debug_unit *skeleton, struct error *error);
void split_file_finish(struct split_file *file);

/* The array in a split unit's `.debug_str_offsets`, which in DWARF 5 follows a header. */
struct bytes split_file_string_offsets(const struct split_file *file);
/* The size of the offsets in it. */
size_t split_file_offset_size(const struct split_file *file);
