/*
 * Functions that end by jumping to one another, in a program that handles no signal, so that the
 * trampoline can be proven safe. Each line makes N calls of first() and of quick_jump(), or with
 * "hang" one of first() that never ends.
 */
#include "target.h"

static volatile long sum;
static volatile bool hanging;

PROBED long add(long value)
{
    while (hanging)
        continue;
    return sum += value;
}

PROBED long last(long value)
{
    return add(value) + value;
}

PROBED long second(long value)
{
    add(value);
    return last(value);
}

PROBED long first(long value)
{
    add(value);
    hanging = value < 0;
    return second(value);
}

/* Its usual way out passes a branch before the result is in its register. */
PROBED long quick(long value)
{
    if (value > 0) {
        target_sleep(value);
        return add(value) + 1;
    }
    return 7;
}

PROBED long quick_jump(long value)
{
    sum++;
    return quick(value);
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        if (target_asks(line, "hang"))
            KEEP(first(-1));
        for (long i = target_number(line); i > 0; i--)
            KEEP(first(i) + quick_jump(0));
    }
    return 0;
}
