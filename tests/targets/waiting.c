/* Threads that are already waiting, in calls that have left no frame of their own on the stack. */
#include "target.h"

#include <pthread.h>

static volatile long sum;

PROBED void wait_for_ever(void)
{
    while (pause())
        sum++;
}

PROBED void by_jump(void)
{
    sum++;
    wait_for_ever();
}

PROBED void by_import(void)
{
    sum++;
    pause();
}

PROBED __attribute__((cold)) void complain(void)
{
    sum++;
}

PROBED long in_cold_part(long value)
{
    if (value == 7) {
        complain();
        pause();
        complain();
    }
    return sum + value;
}

static void *run(void *argument)
{
    long (*volatile through_pointer)(long) = in_cold_part;
    if ((intptr_t)argument == 0)
        by_jump();
    else if ((intptr_t)argument == 1)
        by_import();
    else
        through_pointer(7);
    KEEP(0);
    return NULL;
}

int main(void)
{
    for (intptr_t i = 0; i < 3; i++) {
        pthread_t thread;
        MUST(pthread_create(&thread, NULL, run, (void *)i) == 0);
    }
    while (target_next())
        continue;
    return 0;
}
