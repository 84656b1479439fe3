/* The little that finding functions needs to know of the instruction set. */
#pragma once

#include "base/vec.h"
#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/image.h"

/* Finds the next bytes from `*offset` on that read as a direct call, and steps past their first. */
bool x86_next_call(struct bytes code, uint64_t address, size_t *offset, uint64_t *target);
/* Appends the addresses that the code loads into registers. */
void x86_loaded_addresses(struct bytes code, uint64_t address, struct addresses *addresses);
/* Whether the code starts with a no-op of any length. */
bool x86_is_nop(struct bytes code);
