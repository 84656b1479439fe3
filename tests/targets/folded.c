/*
 * work() and other() have the same code, so that a compiler or a linker may fold them. A step calls
 * them 3 and 7 times. spelled() has a second name, as functions of the C library have.
 */
#include "target.h"

static __attribute__((noinline)) long work(long ns)
{
    return target_sleep(ns) + 1;
}

static __attribute__((noinline)) long other(long ns)
{
    return target_sleep(ns) + 1;
}

PROBED long spelled(long ns)
{
    return target_spin(ns);
}

long second_name(long ns) __asm__("__libc_spelled") __attribute__((alias("spelled")));

int main(void)
{
    while (target_next())
        for (long i = 0; i < 10; i++)
            KEEP(i < 3 ? work(i) : other(i) + spelled(i));
    return 0;
}
