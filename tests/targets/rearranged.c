/* Inlined functions that optimisers rearrange. Each step calls each of them ROUNDS times. */
#include "target.h"

enum {
    ROUNDS = 64
};

static volatile int rounds = ROUNDS, sink;
static unsigned numbers[ROUNDS];

INLINED void plain(void)
{
    sink = getppid();
}

INLINED void vectorised(unsigned *number)
{
    *number = (*number << 2) + 5;
}

/* Its store can wait until the loop has ended. */
INLINED void sunk(long *total, long number)
{
    *total += number * number / 7;
}

PROBED static void add_all(long *restrict total, const unsigned *restrict items, int count)
{
    for (int i = 0; i < count; i++)
        sunk(total, items[i]);
}

/* On one of the ways there, its caller knows the outcome of its first branch. */
INLINED void threaded(int state)
{
    if (state == 8 && getppid() > 0)
        sink = getpid();
}

PROBED static void choose(int state)
{
    if (state & 1) {
        sink = (int)getuid();
        state = 8;
    }
    threaded(state);
    sink = 0;
}

/* Its two calls have the same result. */
INLINED int reused(int number)
{
    return number * 37 / 5;
}

PROBED static void compute(int number)
{
    sink = reused(number);
    sink = reused(number);
}

/* Both of its calls end in the same code. */
INLINED void merged(int number)
{
    if (number)
        usleep((unsigned)number);
    sink = getppid();
}

PROBED static void either(int number)
{
    if (number & 1)
        merged(1);
    else
        merged(sink & 2);
    sink = 1;
}

int main(void)
{
    while (target_next()) {
        int count = rounds;
        long total = 0;
        for (int i = 0; i < count; i++)
            vectorised(&numbers[i]);
        add_all(&total, numbers, count);
        for (int i = 0; i < count; i++) {
            plain();
            choose(i);
            either(i);
            if (i % 2)
                compute(i);
        }
    }
    return 0;
}
