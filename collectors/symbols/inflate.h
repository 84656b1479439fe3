/* Compressed sections of an ELF file. libelf knows zstd only from 0.189, and inflates to the heap.
 */
#pragma once

#include "collectors/symbols/elf_file.h"

/* Takes the next piece of a section. Returns false, with the error set, to give up. */
typedef bool inflate_sink(void *context, struct bytes piece, struct error *error);

bool section_is_compressed(const struct section *section);
/* Passes on the content of a section, compressed or not: exactly elf_file_inflated_size bytes. */
bool section_inflate(const struct elf_file *file, const struct section *section, inflate_sink *sink,
                     void *context, struct error *error);
