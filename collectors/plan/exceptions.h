/* Where exceptions land, from the call-site tables that `.eh_frame` points to. */
#pragma once

#include "collectors/plan/code.h"
#include "collectors/symbols/elf_file.h"

struct exception_table {
    uint64_t start;   /* of the code that it is for */
    uint64_t address; /* of the table; 0 if the pointer to it cannot be read */
    uint64_t limit;   /* where the next table starts */
};

struct exception_tables VEC_OF(struct exception_table);

/* Sorted by `start`. */
void exception_tables_load(struct image *image, const struct elf_file *file,
                           struct exception_tables *tables);
/* Appends the landing pads of the code in a region. False if a table is damaged. */
bool exception_tables_pads(struct image *image, const struct exception_tables *tables,
                           const struct region *region, struct addresses *pads);
