/* handle() sleeps by way of code that it has generated, with a frame pointer as a JIT keeps one. */
#include "target.h"

#include <sys/mman.h>

typedef void caller(void (*callee)(void));

PROBED void nap(void)
{
    KEEP(target_sleep(100 * MS));
}

PROBED void handle(caller *generated)
{
    generated(nap);
    KEEP(0);
}

int main(void)
{
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    target_tell("code", (int64_t)(uintptr_t)page);
    while (target_next())
        handle((caller *)page);
}
