/*
 * Stands in for the libraries that move the executable's code before main: with HUGETLB_ELFMAP set
 * all of it, as libhugetlbfs does, and otherwise its whole huge pages, as iodlr does. It first
 * waits for a line, so that a test can attach before the move.
 */
#include "target.h"

#include <link.h>
#include <sys/mman.h>

static void move(uintptr_t start, uintptr_t end)
{
    size_t size = end - start;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(copy != MAP_FAILED);
    memcpy(copy, (void *)start, size);
    MUST(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    MUST(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
}

static int move_executable(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    (void)context;
    const uintptr_t page = 4096;
    const uintptr_t huge = 2 << 20;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (getenv("HUGETLB_ELFMAP"))
            move(start & -page, (end + page - 1) & -page);
        else
            move((start + huge - 1) & -huge, end & -huge);
    }
    return 1;
}

__attribute__((constructor)) static void start(void)
{
    target_next();
    dl_iterate_phdr(move_executable, NULL);
}
