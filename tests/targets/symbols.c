/* Holds one of each kind of symbol that a probe can name, or must not. It tells where some are. */
#define _SDT_HAS_SEMAPHORES 1
#include "target.h"

#include <sys/sdt.h>

__asm__(".text\n"
        ".globl sizeless\n.type sizeless, @function\n"
        "sizeless: .cfi_startproc\n ret\n .cfi_endproc\n"
        ".globl untyped\n"
        "untyped: nop\n ret\n"
        ".type table_in_text, @object\n"
        "table_in_text: .long 1, 2, 3\n"
        ".size table_in_text, 12\n"
        ".globl untyped_table\n"
        "untyped_table: .long 4, 5, 6\n"
        ".type my_restorer, @function\n"
        "my_restorer: mov $15, %eax\n syscall\n"
        ".size my_restorer, . - my_restorer\n");
void sizeless(void);
void untyped(void);

#define NAMED(name, symbol)                        \
    static PROBED int name(int n) __asm__(symbol); \
    static int name(int n)                         \
    {                                              \
        return n * __LINE__;                       \
    }

NAMED(clone_1, "cloned.isra.0")
NAMED(clone_2, "cloned.constprop.0.isra.0")
NAMED(split_head, "split")
NAMED(split_part, "split.part.0")
NAMED(split_cold, "split.cold")
NAMED(lone_part, "headless.part.0")

PROBED int work(int n)
{
    return n + 1;
}
int __internal_work(int n) __attribute__((alias("work")));

static PROBED int local_work(int n)
{
    return n + 2;
}

static inline __attribute__((always_inline)) void only_inlined(void)
{
    KEEP(getpid());
}

PROBED void host(void)
{
    only_inlined();
}

static volatile bool prefers_plain;

static PROBED int picked_fast(void)
{
    return 1;
}

static PROBED int picked_plain(void)
{
    return 2;
}

static __attribute__((used)) int (*pick(void))(void)
{
    return prefers_plain ? picked_plain : picked_fast;
}
int picked(void) __attribute__((ifunc("pick")));

unsigned short shop_sale_semaphore __attribute__((section(".probes")));
const unsigned short shop_forged_semaphore = 1;

int main(void)
{
    size_t (*volatile length)(const char *) = strlen;
    target_tell("local_work", (int64_t)(intptr_t)local_work);
    for (const char *line = ""; line; line = target_next()) {
        sizeless();
        untyped();
        host();
        KEEP(picked() + work(1) + local_work(2) + (int)length(line));
        STAP_PROBE2(shop, sale, line, 1);
        STAP_PROBE2(shop, sale, line, 2);
        STAP_PROBE(shop, forged);
    }
    return 0;
}
