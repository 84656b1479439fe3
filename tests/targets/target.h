/*
 * What a target program and its test say to each other. The target prints "ready" and waits for a
 * line on its input; does a step of work; prints what it knows to be true as NAME=VALUE lines; and
 * is ready again. At the end of its input it exits with 0.
 *
 *     while (target_next())
 *         target_tell("calls", work());
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that stays one function, under its own name, and is really called. */
#ifdef __clang__
#define PROBED __attribute__((noinline, used))
#else
#define PROBED __attribute__((noipa, used))
#endif
/* A helper that adds no function for a glob to match, and no call to its caller. */
#define INLINED static inline __attribute__((always_inline, unused))
/* Makes the compiler compute a value. After a call, it also prevents a tail jump. */
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

#define MS INT64_C(1000000)

/* Ends the target if something that it relies on has failed. */
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), _exit(1)))

INLINED void target_tell(const char *name, int64_t value)
{
    printf("%s=%lld\n", name, (long long)value);
}

/* Says "ready" and returns the test's next line, or NULL at the end. It reads no further than that
 * line, so that a child or the next program can take over the input. */
INLINED const char *target_next(void)
{
    static char line[4096];
    size_t length = 0;

    puts("ready");
    fflush(stdout);
    while (length < sizeof(line) - 1) {
        if (read(STDIN_FILENO, &line[length], 1) != 1)
            return NULL;
        if (line[length] == '\n')
            break;
        length++;
    }
    line[length] = '\0';
    return line;
}

/* A line is a word, and perhaps a number: "deep 200". */
INLINED bool target_asks(const char *line, const char *word)
{
    size_t length = strcspn(line, " ");

    return length == strlen(word) && strncmp(line, word, length) == 0;
}

INLINED long target_number(const char *line)
{
    return strtol(line + strcspn(line, " "), NULL, 10);
}

INLINED int64_t target_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* These two take at least `ns`, and return how long they really took. */
INLINED int64_t target_spin(int64_t ns)
{
    int64_t start_ns = target_now_ns();
    int64_t spent_ns = 0;

    while (spent_ns < ns)
        spent_ns = target_now_ns() - start_ns;
    return spent_ns;
}

INLINED int64_t target_sleep(int64_t ns)
{
    int64_t start_ns = target_now_ns();
    struct timespec left = {ns / (1000 * MS), ns % (1000 * MS)};

    while (nanosleep(&left, &left) != 0)
        continue;
    return target_now_ns() - start_ns;
}

/* Leaves enough time after a probed call that the guard samples none, even on a machine where a
 * single step takes 15 µs. */
INLINED void target_pace(void)
{
    target_sleep(MS / 2);
}

/*
 * Timing a call from the inside and from the outside gives two bounds that a true measurement lies
 * between, however busy the machine is. TIMED adds a statement's time to a sum.
 */
#define TIMED(sum_ns, statement)                      \
    do {                                              \
        int64_t timed_start_ns = target_now_ns();     \
        statement;                                    \
        (sum_ns) += target_now_ns() - timed_start_ns; \
    } while (0)

struct bounds {
    int64_t inside_ns, outside_ns;
};

INLINED void target_tell_bounds(const char *name, struct bounds bounds)
{
    printf("%s.inside_ns=%lld\n", name, (long long)bounds.inside_ns);
    printf("%s.outside_ns=%lld\n", name, (long long)bounds.outside_ns);
}
