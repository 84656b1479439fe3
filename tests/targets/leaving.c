/*
 * Calls that end without returning, or late. "longjmp" leaves every second of 10 calls, the last
 * among them. "park" waits inside waiting() for the next line, "return" does not, and "exit" ends
 * the process inside never_returns().
 */
#include "target.h"

#include <setjmp.h>

static jmp_buf landing;

PROBED void may_jump(int number)
{
    if (number % 2)
        longjmp(landing, 1);
}

PROBED void jumped_over(int number)
{
    may_jump(number);
    KEEP(number);
}

PROBED void waiting(bool park)
{
    if (park)
        target_next();
    KEEP(park);
}

PROBED __attribute__((noreturn)) void never_returns(void)
{
    target_next();
    exit(0);
}

static void jump_ten_times(void)
{
    static int number;

    for (number = 0; number < 10; number++)
        if (!setjmp(landing))
            jumped_over(number);
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        struct bounds bounds = {0};

        if (target_asks(line, "longjmp"))
            jump_ten_times();
        else if (target_asks(line, "exit"))
            never_returns();
        else
            TIMED(bounds.outside_ns, waiting(target_asks(line, "park")));
        target_tell_bounds("waiting", bounds);
    }
    return 0;
}
