/* Inlined functions and source lines of many shapes. Each step tells how often each of them ran. */
#include "target.h"

enum {
    ROUNDS = 10
};

static struct bounds sleeper_bounds;
static volatile int rounds = ROUNDS, sink;
static int64_t cost_ns = MS;

/* Half of its calls go through a pointer. With a constant count, clang unrolls the loop. */
INLINED void twofold(void)
{
    usleep(1000);
    KEEP(0);
}

static void (*volatile pointer)(void) = twofold;

PROBED static void unrolled(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        twofold();
        pointer();
    }
}

PROBED static void pause_for(int64_t ns)
{
    sleeper_bounds.inside_ns += target_sleep(ns);
}

INLINED void sleeper(int id)
{
    pause_for(cost_ns);
    sink = id;
}

INLINED void outer(int id)
{
    sleeper(id);
    pause_for(MS);
    sink = -id;
}

PROBED static void nesting(void)
{
    for (int i = 0; i < rounds; i++) {
        TIMED(sleeper_bounds.outside_ns, outer(i));
        usleep(3000); /* LINE: between */
    }
}

/* Its own loop must not count as more calls, and nor must the host's count as one. */
INLINED int looper(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += sink * getppid(); /* LINE: body */
    return sum;
}

INLINED bool chooser(int number)
{
    if (number % 3 == 0)
        return getppid() > 0;
    sink = number; /* LINE: arm */
    return false;
}

PROBED static void loops(void)
{
    for (int i = 0; i < rounds; i++) {
        sink = looper(rounds / 2);
        if (i & 1)
            sink = chooser(i);
        sink = getppid(), sink = getpid(); /* LINE: twice */
    }
}

/* It ends in the host's tail jump. */
INLINED int jumper(void)
{
    sink = 1;
    return usleep(2000);
}

PROBED static int tail_host(void)
{
    return jumper();
}

INLINED void hanger(bool hangs)
{
    sink = 0;
    if (hangs)
        MUST(target_next());
    KEEP(0);
}

/* Before it hangs, it is hot for so long. */
PROBED static void hang_host(int64_t hot_ns)
{
    int64_t end_ns = target_now_ns() + hot_ns;
    for (bool is_last = false; !is_last;) {
        is_last = target_now_ns() >= end_ns;
        hanger(is_last);
        sink = getppid();
    }
}

/* The frame of its host has no fixed size. */
INLINED void unframed(char *bytes)
{
    sink = getppid();
    KEEP(bytes);
}

PROBED static void grows(int size)
{
    unframed(__builtin_alloca((size_t)size));
}

int main(void)
{
    for (const char *line; (line = target_next());) {
        if (target_asks(line, "hang")) {
            hang_host(target_number(line) * MS);
            continue;
        }
        cost_ns = target_asks(line, "slow") ? 20 * MS : MS;
        unrolled();
        nesting();
        loops();
        grows(rounds);
        for (int i = 0; i < rounds; i++)
            sink = tail_host();
        target_tell_bounds("outer", sleeper_bounds);
    }
    return 0;
}
