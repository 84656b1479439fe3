/*
 * A server that calls handle() as fast as it can, on as many threads as its argument says, from its
 * first line of input on. Each call works for a microsecond. Further lines make one call differ:
 *
 *   block N, spin N, poll N   it sleeps, computes, or sleeps a millisecond at a time, for N ms
 *   trace N                   like poll, but it takes a backtrace each time
 *   phases                    from now on, each thread makes calls for only a part of its time
 *   deep N                    it sleeps for N ms, below eight nested calls of descend()
 *   rare N                    rare() is called once, and jumps to handle() for a sleep of N ms
 *   count                     tells how many calls there have been, and the time
 */
#include "target.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>

enum manner {
    PLAIN,
    BLOCK,
    SPIN,
    POLL,
    TRACE,
    DEEP,
    RARE,
};

enum {
    MOST_THREADS = 8,
    DEPTH = 8,
};

static _Atomic enum manner asked;
static _Atomic bool has_phases;
static _Atomic int64_t asked_ns, took_ns;
static struct {
    _Alignas(64) _Atomic int64_t calls;
} workers[MOST_THREADS];

PROBED long handle(enum manner manner, int64_t ns)
{
    if (manner == BLOCK)
        target_sleep(ns);
    for (int64_t end_ns = manner == POLL || manner == TRACE ? target_now_ns() + ns : 0;
         end_ns && target_now_ns() < end_ns;) {
        void *frames[16];

        KEEP(manner == TRACE ? backtrace(frames, 16) : 0);
        target_sleep(MS);
    }
    return target_spin(manner == SPIN ? ns : 1000);
}

PROBED long rare(int64_t ns)
{
    KEEP(ns);
    return handle(BLOCK, ns);
}

// NOLINTNEXTLINE(misc-no-recursion)
PROBED long descend(int depth, int64_t ns)
{
    long result = depth ? descend(depth - 1, ns) : handle(ns ? BLOCK : PLAIN, ns);

    KEEP(result);
    return result;
}

static void serve_special(enum manner manner)
{
    long (*volatile through_pointer)(int64_t) = rare;
    int64_t spent_ns = 0;

    if (manner == RARE)
        TIMED(spent_ns, KEEP(through_pointer(asked_ns)));
    else if (manner == DEEP)
        TIMED(spent_ns, KEEP(descend(DEPTH - 1, asked_ns)));
    else
        TIMED(spent_ns, KEEP(handle(manner, asked_ns)));
    took_ns = spent_ns;
}

static void *serve(void *counter)
{
    _Atomic int64_t *calls = counter;

    for (int64_t made = 1;; made++) {
        enum manner manner = asked == PLAIN ? PLAIN : atomic_exchange(&asked, PLAIN);
        if (manner != PLAIN)
            serve_special(manner);
        else if (made % 16 == 0)
            KEEP(descend(DEPTH - 1, 0));
        else
            KEEP(handle(PLAIN, 0));
        if (has_phases && made % 20000 == 0)
            KEEP(target_spin(100 * MS));
        atomic_store_explicit(calls, made, memory_order_relaxed);
    }
    return NULL;
}

static void ask(const char *line)
{
    static const char *const names[] = {"", "block", "spin", "poll", "trace", "deep", "rare"};

    for (enum manner manner = BLOCK; manner <= RARE; manner++) {
        if (!target_asks(line, names[manner]))
            continue;
        took_ns = 0;
        asked_ns = target_number(line) * MS;
        asked = manner;
        while (!took_ns)
            target_sleep(MS);
        target_tell("took_ns", took_ns);
    }
}

int main(int argc, char **argv)
{
    long threads = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    pthread_t thread;

    MUST(threads <= MOST_THREADS && target_next());
    for (long i = 0; i < threads; i++)
        MUST(pthread_create(&thread, NULL, serve, (void *)&workers[i].calls) == 0);
    for (const char *line = target_next(); line; line = target_next()) {
        int64_t calls = 0;

        ask(line);
        if (target_asks(line, "phases"))
            has_phases = true;
        for (long i = 0; i < threads; i++)
            calls += workers[i].calls;
        target_tell("calls", calls);
        target_tell("now_ns", target_now_ns());
    }
    return 0;
}
