/*
 * libdw trusts the instructions of an unwind table: it allocates up to 2 GB for one high register
 * number, and copies that for every remembered state. So they are looked over first.
 */
#pragma once

#include "collectors/symbols/elf_file.h"

/* Whether libdw can run these instructions in little memory. */
bool cfi_program_is_modest(struct bytes program);
/* Steps past a length and that many bytes. */
bool cfi_skip_block(struct bytes *bytes);
