/* A walk through one of an ELF file's symbol tables, undefined symbols included. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* `table` is SHT_DYNSYM or SHT_SYMTAB. Returns whether the file has that table. */
bool elf_symbols_each(int fd, GElf_Word table,
                      void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                      void *context);
