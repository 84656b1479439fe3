/* An image as a plain ELF file, for recognising a tool by the sections and symbols that it leaves.
 */
#pragma once

#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/image.h"

struct range {
    uint64_t start, end;
};

const struct elf_file *image_file(const struct image *image);
/* It can be run, where a library can only be loaded. */
bool image_is_program(const struct image *image);
/* From `address` to the end of its segment. */
struct bytes image_bytes_from(const struct image *image, uint64_t address);
/* Finds a defined symbol of any type. False if there is none, or several that differ. */
bool image_find_raw_symbol(struct image *image, const char *name, Elf64_Sym *found);
