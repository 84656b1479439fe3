/* A small, valid ELF file built around the fuzzer's bytes, so that no binary seed is needed. */
#pragma once

#include "base/memory.h"
#include "collectors/symbols/image.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SEED_CODE = 0x400,
    SEED_CONTENT = 0x800,
    SEED_MAX_SECTIONS = 8,
};

struct seed_section {
    const char *name;
    uint32_t type;
};

static inline struct image *seed_open_bytes(const void *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    return image_open(fd, "/nonexistent/fuzz", "/nonexistent", NULL);
}

/* The code is all nops. Every section in `sections` holds `data`, and is its own string table. */
static inline struct image *seed_open(const struct seed_section *sections, size_t count,
                                      const uint8_t *data, size_t size)
{
    struct head {
        Elf64_Ehdr file;
        Elf64_Phdr segments[2];
        Elf64_Shdr sections[3 + SEED_MAX_SECTIONS];
        char names[128];
    } head = {
        .file = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(struct head, segments),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2,
                 .e_shoff = offsetof(struct head, sections),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 3 + count,
                 .e_shstrndx = 1},
        .segments = {{PT_LOAD, PF_R | PF_X, 0, 0, 0, SEED_CONTENT, SEED_CONTENT, 1},
                     {PT_LOAD, PF_R | PF_W, SEED_CONTENT, SEED_CONTENT, 0, size, size, 1}},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct head, names),
                            .sh_size = sizeof head.names},
                     [2] = {.sh_type = SHT_PROGBITS,
                            .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                            .sh_addr = SEED_CODE,
                            .sh_offset = SEED_CODE,
                            .sh_size = SEED_CONTENT - SEED_CODE}},
    };
    _Static_assert(sizeof head <= SEED_CODE, "the headers run into the code");
    for (size_t i = 0, name = 1; i < count; name += strlen(sections[i++].name) + 1) {
        memcpy(head.names + name, sections[i].name, strlen(sections[i].name) + 1);
        head.sections[3 + i] = (Elf64_Shdr){.sh_name = name,
                                            .sh_type = sections[i].type,
                                            .sh_addr = SEED_CONTENT,
                                            .sh_offset = SEED_CONTENT,
                                            .sh_size = size,
                                            .sh_link = 3 + i};
    }
    uint8_t *file = xcalloc(SEED_CONTENT + size, 1);
    memcpy(file, &head, sizeof head);
    memset(file + SEED_CODE, 0x90, SEED_CONTENT - SEED_CODE);
    if (size)
        memcpy(file + SEED_CONTENT, data, size);
    struct image *image = seed_open_bytes(file, SEED_CONTENT + size);
    free(file);
    return image;
}
