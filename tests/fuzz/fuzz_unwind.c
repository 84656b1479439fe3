/*
 * Unwinds a stack of the fuzzer's making by an unwind table of its making. The input's first half
 * is the stack, and its second the instructions of the one entry in a small ELF file.
 */
#include "base/memory.h"
#include "collectors/arch/machine.h"
#include "collectors/stacks/unwind.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CODE_BYTES = 256,
    PROGRAM_BYTES = 256,
    STACK_WORDS = 64,
    STACK_ADDRESS = 0x10000,
};

struct file {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    char names[32];
    uint8_t code[CODE_BYTES];
    uint8_t cie[24];
    struct {
        uint32_t length, cie_distance;
        uint64_t start, size;
        uint8_t program[PROGRAM_BYTES];
    } fde;
};

#define SECTION(name, type, flags, member, size)                                                  \
    {                                                                                             \
        name, type, flags, offsetof(struct file, member), offsetof(struct file, member), size, 0, \
            0, 1, 0                                                                               \
    }

static const struct file template = {
    .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_phoff = offsetof(struct file, segment),
               .e_shoff = offsetof(struct file, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1,
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 4,
               .e_shstrndx = 1},
    .segment = {PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof(struct file), sizeof(struct file), 4096},
    .sections = {{0},
                 SECTION(0, SHT_STRTAB, 0, names, sizeof(template.names)),
                 SECTION(1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code, CODE_BYTES),
                 SECTION(7, SHT_PROGBITS, SHF_ALLOC, cie,
                         sizeof(template.cie) + sizeof(template.fde))},
    .names = "\0.text\0.eh_frame",
    /* The usual one: the CFA is rsp + 8, with the return address just below it. */
    .cie = {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1},
    .fde = {.length = sizeof(template.fde) - 4,
            .cie_distance = sizeof(template.cie) + 4,
            .start = offsetof(struct file, code),
            .size = CODE_BYTES},
};

static struct space *open_file(struct image_cache *cache, const uint8_t *program, size_t size)
{
    struct file file = template;
    memset(file.code, 0xe8, sizeof(file.code)); /* so that every address follows a call */
    memcpy(file.fde.program, program, MIN(size, PROGRAM_BYTES));
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    struct space *space = NULL;
    if (write(fd, &file, sizeof(file)) == sizeof(file))
        space = space_from_file(cache, path, NULL);
    close(fd);
    return space;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t half = size / 2;
    struct image_cache *cache = image_cache_create();
    struct space *space = open_file(cache, data + half, size - half);
    if (!space)
        abort();

    /* Each byte becomes an address in the code or in the stack. */
    uint64_t words[STACK_WORDS];
    struct stack_copy copy = {.bytes = (const uint8_t *)words};
    for (size_t i = 0; i < MIN(half, STACK_WORDS); i++, copy.size += MACHINE_WORD)
        words[i] = data[i] & 1 ? template.fde.start + data[i] : STACK_ADDRESS + data[i] * 4U;
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        copy.registers[i] = STACK_ADDRESS;
    copy.registers[MACHINE_PC] = template.fde.start + CODE_BYTES / 2;

    struct arena *arena = arena_create();
    struct unwinder *unwinder = unwinder_create(arena);
    struct raw_frame frames[UNWIND_MAX_FRAMES];
    size_t count = unwind(unwinder, space, &copy, frames, UNWIND_MAX_FRAMES, NULL);
    for (size_t i = 0; i < count; i++)
        unwinder_describe(unwinder, space, frames[i].pc, i > 0);

    unwinder_destroy(unwinder);
    arena_release(arena);
    space_release(space);
    image_cache_destroy(cache);
    return 0;
}
