/* One thread calls steady() for 30 µs in every 2 ms, whatever a probe costs on this machine. Each
 * line makes the main thread call hot() for N ms, and the last one ends the other thread. */
#include "target.h"

#include <pthread.h>
#include <stdatomic.h>

static _Atomic bool is_ending;
static int64_t steady_calls;

PROBED long steady(long value)
{
    KEEP(value);
    return value + 1;
}

PROBED long hot(long value)
{
    KEEP(value);
    return value + 2;
}

static int64_t call_for(long (*function)(long), int64_t ns)
{
    int64_t calls = 0;

    for (int64_t end_ns = target_now_ns() + ns; target_now_ns() < end_ns; calls++)
        KEEP(function(calls));
    return calls;
}

static void *call_steadily(void *unused)
{
    for (; !is_ending; target_sleep(2 * MS))
        steady_calls += call_for(steady, 30000);
    return unused;
}

int main(void)
{
    pthread_t thread;

    MUST(target_next() && pthread_create(&thread, NULL, call_steadily, NULL) == 0);
    for (const char *line = target_next(); line; line = target_next()) {
        call_for(hot, target_number(line) * MS);
        if (target_asks(line, "last")) {
            is_ending = true;
            MUST(pthread_join(thread, NULL) == 0);
            target_tell("steady_calls", steady_calls);
        }
    }
    return 0;
}
