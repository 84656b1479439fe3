/*
 * A master that only waits, and a worker process that calls dispatch() all the time. That spends
 * its time in burn() and nap(), which it calls through pointers, and none in the twelve steps that
 * it calls by name. seldom() calls those steps too. The master calls it, and what follows it here,
 * once for each line of input.
 */
#include "target.h"

#include <signal.h>
#include <sys/prctl.h>

#define EACH_STEP(what)                                                                      \
    what(0) what(1) what(2) what(3) what(4) what(5) what(6) what(7) what(8) what(9) what(10) \
        what(11)
#define DEFINE_STEP(number)         \
    PROBED void step_##number(void) \
    {                               \
        KEEP(number);               \
    }
#define CALL_STEP(number) step_##number();

EACH_STEP(DEFINE_STEP)

PROBED void burn(void)
{
    for (int64_t end_ns = target_now_ns() + 2 * MS; target_now_ns() < end_ns;)
        for (int i = 0; i < 10000; i++)
            KEEP(i);
}

PROBED void nap(void)
{
    KEEP(target_sleep(3 * MS));
}

static void (*volatile handlers[])(void) = {burn, nap};

PROBED void dispatch(void)
{
    EACH_STEP(CALL_STEP)
    handlers[0]();
    handlers[1]();
    KEEP(0);
}

PROBED void seldom(void)
{
    EACH_STEP(CALL_STEP)
    KEEP(0);
}

PROBED void calls_a_step(int number)
{
    if (number < 0)
        abort();
    step_0();
    KEEP(0);
}

PROBED void calls_libc(void)
{
    KEEP(getppid());
}

PROBED void await_line(bool *has_line)
{
    *has_line = target_next() != NULL;
}

int main(void)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            dispatch();
    }
    bool has_line = false;
    for (await_line(&has_line); has_line; await_line(&has_line)) {
        seldom();
        calls_a_step(1);
        calls_libc();
    }
    return 0;
}
