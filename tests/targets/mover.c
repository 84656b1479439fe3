/*
 * "work" calls work() ten times, "hang" waits in it for a line, and "fork" starts an idle
 * child. With -DMOVES, "move" replaces the page that work() is on with a copy, as loaders of huge
 * pages do. With -DPADDED, work() lies in the middle of 6 MB of code.
 */
#include "target.h"

#include <sys/mman.h>

enum {
    PAGE = 4096
};

int work(bool hang);

#ifdef PADDED
#define PADDING __asm__(".text\n.fill 3 << 20, 1, 0x90")
#else
#define PADDING __asm__("")
#endif

PADDING;
PROBED __attribute__((aligned(PAGE))) int work(bool hang)
{
    int result = hang ? target_next() != NULL : getppid() > 0;
    KEEP(result);
    return result;
}
PADDING;

#ifdef MOVES
static void *copy_of(const void *code)
{
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(copy != MAP_FAILED);
    memcpy(copy, code, PAGE);
    MUST(mprotect(copy, PAGE, PROT_READ | PROT_EXEC) == 0);
    return copy;
}

static void move(void)
{
    void *code = (void *)work;
    MUST(mremap(copy_of(code), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
}
#endif

int main(void)
{
    for (const char *line; (line = target_next());) {
#ifdef MOVES
        if (target_asks(line, "move"))
            move();
#endif
        if (target_asks(line, "fork") && fork() == 0)
            for (;;)
                pause();
        if (target_asks(line, "hang"))
            work(true);
        for (int i = 0; target_asks(line, "work") && i < 10; i++)
            work(false);
    }
    return 0;
}
