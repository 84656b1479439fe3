/* Calls with known arguments and results, and slow calls with known reasons. */
#include "target.h"

#include <sys/mman.h>

enum {
    PAGE = 4096,
    FRESH_PAGES = 50,
};

/* So far into a large constant that nothing else brings its page in. */
static const struct {
    char before[4 << 20], text[16], after[4 << 20];
} far = {{1}, "far away", {1}};

int level = -3;
const char *mode = "careful";

PROBED long many(int8_t a, uint8_t b, int16_t c, int32_t d, uint64_t e, void *f, double skipped,
                 long g, int h)
{
    KEEP(skipped > 0);
    return a + b + c + d + (e > 0) + (f != NULL) + g + h;
}

PROBED void show(const char *text)
{
    KEEP(text);
}

/* Its callers leave rubbish in the upper half of the length's register, as the ABI allows. */
PROBED void put(const char *data, long length)
{
    KEEP(data + (int)length);
}

PROBED int lookup(int key)
{
    return key % 3 - 1;
}

static void show_each(void)
{
    char text[3000] = "";
    for (size_t length = 0; length < sizeof text; length++) {
        if (length == 0 || length == 256 || length == 257 || length == 1024 || length == 1025)
            show(text);
        text[length] = 'x';
    }
}

static void show_hard_ones(void)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(pages != MAP_FAILED && mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
    show(memcpy(pages + PAGE - sizeof "edge", "edge", sizeof "edge"));
    show(far.text);
    show("far away");
    show(pages + 2 * PAGE);
    show(NULL);
    show((const char *)-1);
}

PROBED void nap(void)
{
    target_sleep(10 * MS);
}

PROBED void tick(void)
{
    KEEP(0);
}

PROBED void blocks(void)
{
    tick();
    for (int i = 0; i < 6; i++)
        nap();
    KEEP(0);
}

static int64_t running_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 * MS + used.tv_nsec;
}

PROBED void computes(char *pages)
{
    for (int i = 0; i < FRESH_PAGES; i++)
        pages[i * PAGE] = 1;
    for (int64_t start_ns = running_ns(); running_ns() - start_ns < 60 * MS;)
        continue;
}

int main(void)
{
    for (const char *line; (line = target_next());) {
        if (target_asks(line, "many"))
            target_tell("sum", many(-1, 255, -300, -70000, UINT64_MAX, (void *)0xbeef, 0.5, -7, 8));
        if (target_asks(line, "lengths"))
            show_each();
        if (target_asks(line, "hard"))
            show_hard_ones();
        if (target_asks(line, "hostile")) {
            show("=cmd|' /C calc'!A0");
            show("\033]0;title\a\033[2J\r\n\",\xff\xc2\x9b");
        }
        if (target_asks(line, "put")) {
            put("abcdef", 0x7700000003);
            put("ab\0def", 0x7700000006);
            put(far.text, 3);
            put(NULL, 0);
            put("abcdef", 0xffffffff);
        }
        for (int i = 0; target_asks(line, "lookup") && i < target_number(line); i++)
            KEEP(lookup(i % 100));
        if (target_asks(line, "slow")) {
            blocks();
            computes(
                mmap(NULL, FRESH_PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        }
    }
}
