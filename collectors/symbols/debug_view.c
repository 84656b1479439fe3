#include "collectors/symbols/debug_view.h"

#include "base/memory.h"
#include "base/stream.h"
#include "collectors/arch/machine.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NAMES_SECTION = 1,
    FIRST_SECTION = 2,
    NAME_BYTES = 32,
};

struct made_up_head {
    Elf64_Ehdr file;
    Elf64_Shdr sections[FIRST_SECTION + DEBUG_SECTION_COUNT];
    char names[1 + DEBUG_SECTION_COUNT][NAME_BYTES];
};

/* Every section is empty so far. */
static struct made_up_head make_head(const char *suffix)
{
    struct made_up_head head = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_REL,
                 .e_machine = MACHINE_ELF,
                 .e_version = EV_CURRENT,
                 .e_shoff = offsetof(struct made_up_head, sections),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = COUNT_OF(head.sections),
                 .e_shstrndx = NAMES_SECTION},
        .sections[NAMES_SECTION] = {.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct made_up_head, names),
                                    .sh_size = sizeof head.names},
    };
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        head.sections[FIRST_SECTION + kind] =
            (Elf64_Shdr){.sh_name = (1 + kind) * NAME_BYTES, .sh_type = SHT_PROGBITS};
        if (kind != DEBUG_CU_INDEX)
            snprintf(head.names[1 + kind], NAME_BYTES, "%s%s", debug_section_name(kind), suffix);
    }
    return head;
}

bool debug_view_init(struct debug_view *view, const struct debug_sections *sections)
{
    *view = (struct debug_view){0};
    struct made_up_head *head = xcalloc(1, sizeof *head);
    *head = make_head("");
    elf_version(EV_CURRENT);
    if (!elf_file_adopt(&view->made_up, head, sizeof *head))
        return false;
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        Elf_Data *data = elf_getdata(elf_getscn(view->made_up.elf, FIRST_SECTION + kind), NULL);
        if (!data)
            return false;
        data->d_buf = (void *)sections->of[kind].data;
        data->d_size = sections->of[kind].size;
    }
    view->dwarf = dwarf_begin_elf(view->made_up.elf, DWARF_C_READ, NULL);
    return view->dwarf != NULL;
}

void debug_view_finish(struct debug_view *view)
{
    dwarf_end(view->dwarf);
    elf_file_finish(&view->made_up);
    view->dwarf = NULL;
}

struct bytes debug_view_section(Elf *elf, enum debug_section kind)
{
    const Elf_Data *data = elf_getdata(elf_getscn(elf, FIRST_SECTION + kind), NULL);
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

int debug_sections_as_dwo(const struct debug_sections *sections)
{
    struct made_up_head head = make_head(".dwo");
    uint64_t offset = sizeof head;
    for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        head.sections[FIRST_SECTION + kind].sh_offset = offset;
        head.sections[FIRST_SECTION + kind].sh_size = sections->of[kind].size;
        offset += sections->of[kind].size;
    }
    int fd = memfd_create("dwo", MFD_CLOEXEC);
    /* The extra zero ends a string that runs to the end of the last section. */
    bool ok = fd >= 0 && ftruncate(fd, (off_t)offset + 1) == 0 &&
              stream_write_all(fd, &head, sizeof head) == sizeof head;
    for (const struct bytes *each = sections->of; each < sections->of + DEBUG_SECTION_COUNT; each++)
        ok = ok && stream_write_all(fd, each->data, each->size) == each->size;
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}
