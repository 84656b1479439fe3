/* Functions whose names and symbols do not pair off. Built with namesakes_other.c, by gcc -O2. */
#include "target.h"

void call_other_twin(int times);

static PROBED void twin(void)
{
    KEEP(1);
}

PROBED void alias_first(void)
{
    KEEP(2);
}

void alias_second(void) __attribute__((alias("alias_first")));

/* Every caller passes the same factor, so only a .constprop clone is left. */
static __attribute__((noinline)) long scaled(long value, long factor)
{
    KEEP(value);
    return value * factor;
}

struct pair {
    long first, second;
};

/* Only one member is used, so only an .isra clone is left. */
static __attribute__((noinline)) long first_of(const struct pair *pair)
{
    return pair->first * 7 + 1;
}

/* The early return is inlined into callers, and the rest becomes a .part. */
static long partial(long value)
{
    if (__builtin_expect(value < 5, 1))
        return value;
    for (long i = 0; i < value; i++) {
        fprintf(stderr, "%ld %ld\n", i, value);
        fprintf(stderr, "%ld\n", i * value);
        fprintf(stderr, "%ld\n", i + value);
        fprintf(stderr, "%ld\n", i - value);
    }
    return -value;
}

static inline __attribute__((always_inline)) long sometimes_inlined(long value)
{
    KEEP(value);
    return value + 1;
}

static inline __attribute__((always_inline)) long always_inlined(long value)
{
    KEEP(value);
    return value + 2;
}

PROBED long inlining_caller(long value)
{
    return sometimes_inlined(value) * always_inlined(value) + partial(value);
}

int main(void)
{
    long (*volatile out_of_line)(long) = sometimes_inlined;

    while (target_next()) {
        for (int i = 0; i < 3; i++)
            twin();
        call_other_twin(7);
        for (long i = 0; i < 10; i++) {
            struct pair pair = {i, 0};
            (i % 2 ? alias_first : alias_second)();
            KEEP(scaled(i, 12) + first_of(&pair) + partial(i + 1) + partial(i * 2));
            KEEP(out_of_line(i) + inlining_caller(i));
        }
    }
    return 0;
}
