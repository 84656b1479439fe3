/* Runs code that it wrote into an anonymous and into a shared mapping, as JIT compilers do. */
#include "target.h"

#include <sys/mman.h>

typedef int function(void);

static function *generate(const char *name, int flags, int fd)
{
    static const unsigned char code[] = {0x55, 0x31, 0xc0, 0x5d, 0xc3}; /* push, xor, pop, ret */
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0);

    MUST(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    target_tell(name, (int64_t)(uintptr_t)page);
    return (function *)page;
}

int main(void)
{
    int fd = memfd_create("jit", 0);

    MUST(fd >= 0 && ftruncate(fd, 4096) == 0);
    function *anonymous = generate("anonymous", MAP_PRIVATE | MAP_ANONYMOUS, -1);
    function *shared = generate("shared", MAP_SHARED, fd);
    while (target_next())
        target_tell("result", anonymous() + shared());
    return 0;
}
