/*
 * Everyday shapes of function, for the benchmark: `shapes NAME direct|pointer`. Each step is
 * "CALLS THREADS", and tells the CPU time that all those calls took. The shape `many` goes round
 * 1,000 small functions.
 */
#include "tests/targets/target.h"

#include <pthread.h>

enum {
    MAX_THREADS = 64
};

static const uint8_t bytes[16] = "0123456789abcdef";

PROBED static long mix(long value)
{
    return (value * 31 + 7) & 0xffff;
}

PROBED static void fill(char *buffer, long value)
{
    buffer[value & 31] = (char)value;
    KEEP(buffer);
}

PROBED static long leaf_loop(long value)
{
    long sum = 0;
    for (long i = 0; i <= (value & 7); i++)
        sum = sum * 33 + bytes[i];
    return sum;
}

PROBED static long leaf_branch(long value)
{
    if (value & 1)
        return value * 3 + bytes[value & 15];
    return value / 2;
}

PROBED static long wrapper(long value)
{
    return mix(value) + 1;
}

PROBED static long protected_buffer(long value)
{
    char buffer[32] = {0};
    fill(buffer, value);
    return buffer[3];
}

PROBED static long tail_call(long value)
{
    return mix(value + 1);
}

PROBED static long error_checks(long value)
{
    long first = mix(value);
    if (first < 0)
        return -1;
    long second = mix(first + value);
    if (second < 0)
        return -2;
    long third = mix(second);
    if (third < 0)
        return -3;
    return first + second + third;
}

/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
                      TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define THOUSAND(X) HUNDRED(X, 0) HUNDRED(X, 1) HUNDRED(X, 2) HUNDRED(X, 3) HUNDRED(X, 4) \
                    HUNDRED(X, 5) HUNDRED(X, 6) HUNDRED(X, 7) HUNDRED(X, 8) HUNDRED(X, 9)
#define DEFINE_BUSY(n) PROBED static long busy_##n(long value) { return mix(value) + value; }
#define CALL_BUSY(n) if (busy_##n(value) < 0) return -1;

THOUSAND(DEFINE_BUSY)

PROBED static long many(long value) /* NOLINT(readability-function-size) */
{
    THOUSAND(CALL_BUSY)
    return 0;
}

#define SHAPES(X) X(leaf_loop) X(leaf_branch) X(wrapper) X(protected_buffer) X(tail_call) \
                  X(error_checks) X(many)
/* clang-format on */

struct job {
    long (*volatile function)(long);
    long calls;
};

#define DEFINE_DRIVER(name, callee)                    \
    static void *drive_##name(void *argument)          \
    {                                                  \
        const struct job *job = argument;              \
        for (long call = 0; call < job->calls; call++) \
            KEEP((callee)(call));                      \
        return NULL;                                   \
    }
#define DEFINE_DIRECT_DRIVER(name) DEFINE_DRIVER(name, name)
#define LIST_SHAPE(name) {#name, name, drive_##name},

SHAPES(DEFINE_DIRECT_DRIVER)
DEFINE_DRIVER(pointer, job->function)

static const struct shape {
    const char *name;
    long (*function)(long);
    void *(*drive)(void *);
} shapes[] = {SHAPES(LIST_SHAPE){0}};

static int64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void step(void *(*drive)(void *), struct job *job, long thread_count)
{
    pthread_t threads[MAX_THREADS];
    MUST(thread_count >= 1 && thread_count <= MAX_THREADS);
    int64_t start_ns = cpu_time_ns();
    for (long i = 1; i < thread_count; i++)
        MUST(pthread_create(&threads[i], NULL, drive, job) == 0);
    drive(job);
    for (long i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    target_tell("cpu_ns", cpu_time_ns() - start_ns);
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    const struct shape *shape = shapes;
    while (shape->name && strcmp(shape->name, argv[1]) != 0)
        shape++;
    MUST(shape->name);

    for (const char *line = target_next(); line; line = target_next()) {
        char *rest = NULL;
        struct job job = {shape->function, strtol(line, &rest, 10)};
        step(strcmp(argv[2], "pointer") == 0 ? drive_pointer : shape->drive, &job,
             strtol(rest, NULL, 10));
    }
    return 0;
}
