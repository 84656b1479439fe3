/*
 * One place calls wrapper(), which jumps to inner() and is left from there, and then inner()
 * itself, which returns with the same frame and return address. A step does so 5 times, by longjmp
 * or with "setcontext" by that. "hot N" makes N calls of outer(), each of which has a longjmp
 * inside it.
 */
#include "target.h"

#include <setjmp.h>
#ifdef __GLIBC__
#include <ucontext.h>

static ucontext_t context;
#endif

static jmp_buf landing;
static volatile bool by_context;
static volatile long sum, turn;

PROBED long inner(long leaves)
{
#ifdef __GLIBC__
    if (leaves && by_context)
        setcontext(&context);
#endif
    if (leaves)
        longjmp(landing, 1);
    return ++sum;
}

PROBED long wrapper(long leaves)
{
    sum++;
    return inner(leaves);
}

PROBED long guarded(void)
{
    if (!setjmp(landing))
        KEEP(inner(1));
    return 1;
}

/* The division keeps its exit on the return, which is dear enough to be moved to the caller. */
PROBED long outer(long number)
{
    return 1000 / (guarded() + number);
}

static long (*volatile const handlers[])(long) = {wrapper, inner, outer};

static void take_turns(void)
{
    turn = 0;
#ifdef __GLIBC__
    getcontext(&context);
#endif
    (void)setjmp(landing);
    while (turn < 10) {
        long which = turn++ % 2;
        KEEP(handlers[which](!which));
    }
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        by_context = target_asks(line, "setcontext");
        if (!target_asks(line, "hot"))
            take_turns();
        for (long i = target_number(line); i > 0; i--) {
            KEEP(handlers[2](1));
            KEEP(target_spin(100000));
        }
    }
    return 0;
}
