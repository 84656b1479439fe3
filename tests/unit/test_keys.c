/* The hashes by which the kernel's side and the collectors both find an open call. */
#include "bpf/shared.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    PROCESSES = 64,
    GOROUTINES = 1024
};

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Every Go process has its goroutines at the same few addresses, and exec ids count up from 1. */
static void goroutines_of_different_processes_have_different_keys(void **state)
{
    static uint64_t keys[PROCESSES * GOROUTINES];
    size_t count = 0;

    (void)state;
    for (uint32_t exec_id = 1; exec_id <= PROCESSES; exec_id++)
        for (uint64_t i = 0; i < GOROUTINES; i++)
            keys[count++] = pd_stack_key(exec_id, i ? 0xc000000000 + i * 32 : 0);
    qsort(keys, count, sizeof *keys, by_value);
    for (size_t i = 1; i < count; i++)
        assert_true(keys[i] != keys[i - 1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(goroutines_of_different_processes_have_different_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
