#include "cli/launch/elf_symbols.h"

#include <stddef.h>

bool elf_symbols_each(int fd, GElf_Word table,
                      void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                      void *context)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    Elf_Scn *section = NULL;
    GElf_Shdr header = {0};
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == table)
            break;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name)
            visit(context, name, &symbol);
    }
    bool found = section != NULL;
    elf_end(elf);
    return found;
}
