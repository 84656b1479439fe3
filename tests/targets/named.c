/* Functions whose arguments are captured by name. Each is called once, with known values. */
#include "target.h"

#include <stdarg.h>

/* Unlike PROBED, this lets the compiler change what the function takes. */
#define LOCAL static __attribute__((noinline))

enum colour {
    RED,
    GREEN = 5,
    BELOW = -2
};

struct customer {
    int id;
    char code[8];
    const char *name;
    double balance;
    float rate;
    short grid[2][3];
};

struct order {
    unsigned urgent : 1;
    int change : 5;
    unsigned long long serial : 40;
    enum colour colour;
    bool paid;
    union {
        int whole;
        short half;
    };
    struct customer *customer;
    struct order *next;
};

struct pair {
    int left, right;
    long extra;
};

struct mixed {
    double real;
    int whole;
};

struct big {
    long a, b, c;
};

char currency[3] = {'E', 'U', 'R'};
static struct customer acme = {7, "AC", "acme", 12.5, 0.1F, {{1, 2, 3}, {4, 5, -6}}};
struct order last_order;
int level;
__thread int per_thread = 3;
static volatile int id = 42, length = 1000;

PROBED int place(const struct order *order, int count, enum colour colour, bool fast)
{
    KEEP(order->customer);
    return count + (int)colour + fast;
}

LOCAL int dropped(const int mode, int key, int size)
{
    KEEP(getppid());
    return mode * key + size;
}

LOCAL void unused(int first, int second)
{
    (void)first;
    KEEP(second);
}

LOCAL int ignored(int count)
{
    KEEP(count);
    return count * 3;
}

PROBED long stacked(long a, long b, long c, long d, long e, struct pair pair, char f, int g)
{
    KEEP(getppid());
    return a + b + c + d + e + pair.left + pair.right + pair.extra + f + g;
}

PROBED struct pair split(double x, struct pair pair, struct mixed mixed, struct big big, long n)
{
    KEEP(getppid());
    return (struct pair){pair.right + mixed.whole, pair.left, big.c + n + pair.extra + (long)x};
}

PROBED struct big hidden(int n)
{
    return (struct big){n, n + 1, n + 2};
}

PROBED void look(const int *number)
{
    KEEP(*number);
}

LOCAL void addressed(int first, int second)
{
    look(&second);
    look(&first);
}

PROBED int changed(int count, int other)
{
    count++;
    KEEP(getppid());
    return count * other;
}

PROBED int variadic(int count, ...)
{
    va_list more;
    va_start(more, count);
    int first = va_arg(more, int);
    va_end(more);
    return count + first;
}

PROBED int looping(const struct order *order, int count)
{
    int total = 0;
    for (int turn = 0; turn < count; turn++) {
        int part = turn * id;
        look(&part); /* the line */
        total += part + order->whole;
    }
    return total;
}

int main(void)
{
    while (target_next()) {
        level = -3;
        last_order = (struct order){1, -9, 0xfedcba9876, BELOW, true, {77}, &acme, NULL};
        struct pair pair = {id, -id, length};
        KEEP(place(&last_order, 3, GREEN, false));
        KEEP(dropped(7, id, length) + 1);
        unused(id, length);
        ignored(id);
        KEEP(stacked(1, 2, 3, 4, 5, pair, -6, 7));
        KEEP(split(2.5, pair, (struct mixed){1.5, 8}, (struct big){11, 12, 13}, 9).extra);
        KEEP(hidden(10).a);
        addressed(id, length);
        KEEP(changed(id, length));
        KEEP(looping(&last_order, 3));
        KEEP(variadic(1, 55));
    }
}
