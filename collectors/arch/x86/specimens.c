#include "collectors/arch/specimens.h"

#include "collectors/arch/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#ifndef __x86_64__
#error "The specimens are written for x86-64 only."
#endif

#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

/* clang-format off */
__asm__(".pushsection .text\n"
        LABEL(specimen_emulated)           "push %rbx; pop %rbx\n"
        LABEL(specimen_emulated_exit)      "jmp 1f; 1: ret\n"
        LABEL(specimen_stepped_entry)      "mov %rdi, %rax\n"
        LABEL(specimen_stepped_entry_exit) "jmp 1f; 1: ret\n"
        LABEL(specimen_stepped_exit)       "push %rbx; pop %rbx\n"
        LABEL(specimen_stepped_exit_exit)  "ret\n"
        LABEL(specimen_trampoline)         "push %rbx; pop %rbx; ret\n"
        LABEL(specimens_end)               "int3\n"
        ".popsection");
/* clang-format on */

#pragma GCC visibility push(hidden)
void specimen_emulated(void);
void specimen_emulated_exit(void);
void specimen_stepped_entry(void);
void specimen_stepped_entry_exit(void);
void specimen_stepped_exit(void);
void specimen_stepped_exit_exit(void);
void specimen_trampoline(void);
void specimens_end(void);
#pragma GCC visibility pop

/* Finds what to subtract from a specimen's address to get its file offset. The executable is the
 * first object. */
static int find_bias(struct dl_phdr_info *object, size_t size, void *bias)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)specimen_emulated - start < segment->p_filesz)
            *(uintptr_t *)bias = start - segment->p_offset;
    }
    return 1;
}

/* When the loader is run as a command, /proc/self/exe is the loader. */
static bool file_holds_specimens(int fd, uintptr_t bias)
{
    uint8_t stored[64];
    const uint8_t *running = (const uint8_t *)specimen_emulated;
    size_t size = (uintptr_t)specimens_end - (uintptr_t)running;
    if (size > sizeof(stored) ||
        pread(fd, stored, size, (off_t)((uintptr_t)running - bias)) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (running[i] != stored[i] && running[i] != MACHINE_BREAKPOINT)
            return false;
    return true;
}

bool specimens_init(struct specimens *specimens, struct error *error)
{
    static void (*const sites[SHAPE_COUNT][2])(void) = {
        [SHAPE_EMULATED] = {specimen_emulated, specimen_emulated_exit},
        [SHAPE_STEPPED_ENTRY] = {specimen_stepped_entry, specimen_stepped_entry_exit},
        [SHAPE_STEPPED_EXIT] = {specimen_stepped_exit, specimen_stepped_exit_exit},
        [SHAPE_TRAMPOLINE] = {specimen_trampoline, specimen_trampoline},
    };
    uintptr_t bias = 0;
    dl_iterate_phdr(find_bias, &bias);
    for (size_t shape = 0; shape < SHAPE_COUNT; shape++)
        specimens->shapes[shape] = (struct specimen){
            .call = sites[shape][0],
            .entry_offset = (uintptr_t)sites[shape][0] - bias,
            .exit_offset = (uintptr_t)sites[shape][1] - bias,
        };

    specimens->file_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (specimens->file_fd < 0)
        return error_system(error, errno, "cannot open perfdash's own executable");
    if (!file_holds_specimens(specimens->file_fd, bias))
        return error_fail(error, "/proc/self/exe is not perfdash's own executable");
    return true;
}

void specimens_finish(struct specimens *specimens)
{
    if (specimens->file_fd >= 0)
        close(specimens->file_fd);
    specimens->file_fd = -1;
}
