/* Static events: in a flood, at many sites, behind a semaphore, and with every form of operand. */
#define _SDT_HAS_SEMAPHORES 1

#include "target.h"

#include <pthread.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
    volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(hit);
SEMAPHORE(miss);
SEMAPHORE(spread);
SEMAPHORE(guarded);
SEMAPHORE(sale);

enum {
    THREADS = 4
};

static void *flood(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        if (i % 4)
            STAP_PROBE1(shop, hit, i % 4);
        else
            STAP_PROBE(shop, miss);
    }
    return NULL;
}

static void flood_from_threads(long count)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, flood, (void *)count) == 0);
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_join(threads[i], NULL) == 0);
}

#define SITE(n) STAP_PROBE1(shop, spread, n)
#define FOUR_SITES(n) \
    SITE(n);          \
    SITE((n) + 1);    \
    SITE((n) + 2);    \
    SITE((n) + 3)
#define SIXTEEN_SITES(n) \
    FOUR_SITES(n);       \
    FOUR_SITES((n) + 4); \
    FOUR_SITES((n) + 8); \
    FOUR_SITES((n) + 12)

PROBED void spread(void)
{
    SIXTEEN_SITES(0);
    SIXTEEN_SITES(16);
    SIXTEEN_SITES(32);
}

PROBED void sell(long price, const char *item)
{
    STAP_PROBE2(shop, sale, price, item);
    KEEP(price);
}

PROBED void serve(long count)
{
    for (long price = 1; price <= count; price++)
        sell(price, price % 2 ? "tea" : "coffee");
}

int32_t stats[12] = {[10] = -4040};
int64_t table[4] = {-1, 11, 22, 33};

/* A compiler picks the forms as it likes, so these are spelled out, in one piece with the code that
 * fills their registers. */
#define EVENT_TEXT(name, operands)                                          \
    "1: nop\n"                                                              \
    ".pushsection .note.stapsdt, \"\", \"note\"\n"                          \
    ".balign 4; .4byte 8, 3f - 2f, 3; .asciz \"stapsdt\"\n"                 \
    "2: .8byte 1b, 0, 0; .asciz \"shop\", \"" name "\", \"" operands "\"\n" \
    "3: .balign 4; .popsection\n"

void forms(void);
// clang-format off
__asm__(".text; .type forms, @function\n"
        "forms: push %rbp; mov %rsp, %rbp; push %r12; sub $152, %rsp\n"
        "movq $123456789, -144(%rbp); mov $0x12345680, %edi; mov $0xfe7f, %ecx; xor %esi, %esi\n"
        "lea table(%rip), %r12; mov %r12, %rax; mov $3, %edx\n"
        EVENT_TEXT("forms", "8@-144(%rbp) 1@%dil -4@$1 4@(%r12) 8@(%rax,%rdx,8) "
                            "-4@40+stats(%rip) -1@%ch -1@%dil")
        EVENT_TEXT("odd", "8@%xmm0 -4@$-7 8@nowhere(%rip) 8@(%rsi) 8@%fs:16")
        "add $152, %rsp; pop %r12; pop %rbp; ret\n"
        ".size forms, . - forms\n");
// clang-format on

int main(void)
{
    for (const char *line; (line = target_next());) {
        long number = target_number(line);
        if (target_asks(line, "flood"))
            flood_from_threads(number);
        for (long i = 0; target_asks(line, "spread") && i < number; i++)
            spread();
        if (target_asks(line, "serve"))
            serve(number);
        if (target_asks(line, "refund"))
            sell(-number, "tea");
        if (target_asks(line, "forms"))
            forms();
        if (target_asks(line, "guarded") && shop_guarded_semaphore)
            STAP_PROBE(shop, guarded);
        target_tell("semaphore", shop_guarded_semaphore);
    }
}
