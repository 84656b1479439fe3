/*
 * Functions that are called as fast as they can be. Each line makes N calls:
 *
 *   direct N   of wrapper(), which returns right after a call and so has no cheap exit
 *   pointer N  of wrapper(), from another caller and through a pointer
 *   escape N   of wrapper(), which is left by longjmp
 *   checked N  of checked(), which does what wrapper() does but has a cheap exit
 *   noise N    of shared()
 *   handler N  of handler(), which ends by jumping to shared() and is called through a pointer
 *   malloc N   of malloc() and free(), for N milliseconds
 */
#include "target.h"

#include <setjmp.h>

static jmp_buf way_out;
static volatile long sum;

PROBED long inner(long value)
{
    if (value < 0)
        longjmp(way_out, 1);
    return sum += value;
}

PROBED long wrapper(long value)
{
    return inner(value) + value;
}

PROBED long checked(long value)
{
    long result = inner(value) + value;
    if (result < 0)
        longjmp(way_out, 1);
    return result;
}

PROBED long shared(long value)
{
    return inner(value) + 1;
}

PROBED long handler(long value)
{
    return shared(value + 2);
}

PROBED void call_through(long (*function)(long), long count)
{
    for (long i = 0; i < count; i++)
        KEEP(function(i));
}

PROBED void escape(void)
{
    if (!setjmp(way_out))
        KEEP(wrapper(-1));
    inner(0);
}

PROBED long allocate(int64_t ns)
{
    long calls = 0;
    for (int64_t until_ns = target_now_ns() + ns; target_now_ns() < until_ns;) {
        for (int i = 0; i < 100; i++, calls++) {
            void *memory = malloc(24);
            KEEP(memory);
            free(memory);
        }
    }
    return calls;
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        long count = target_number(line);
        if (target_asks(line, "direct"))
            for (long i = 0; i < count; i++)
                KEEP(wrapper(i));
        else if (target_asks(line, "checked"))
            for (long i = 0; i < count; i++)
                KEEP(checked(i));
        else if (target_asks(line, "noise"))
            for (long i = 0; i < count; i++)
                KEEP(shared(i));
        else if (target_asks(line, "escape"))
            for (long i = 0; i < count; i++)
                escape();
        else if (target_asks(line, "handler"))
            call_through(handler, count);
        else if (target_asks(line, "pointer"))
            call_through(wrapper, count);
        else
            count = allocate(count * MS);
        target_tell("calls", count);
    }
    return 0;
}
