/* Judging an open call by made-up stacks and times. */
#include "base/clock.h"
#include "collectors/calls/verdicts.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum {
    DEPTH = 3
};

/* Innermost first. The stack grows down. */
static const struct raw_frame stack[DEPTH] = {
    {.stack_pointer = 0x1000, .frame = 0x1018},
    {.stack_pointer = 0x1020, .frame = 0x1058},
    {.stack_pointer = 0x1060, .frame = 0x1098},
};

static void a_call_whose_frame_is_on_the_stack_is_under_way(void **state)
{
    (void)state;
    for (size_t i = 0; i < DEPTH; i++) {
        size_t index = DEPTH;
        assert_int_equal(verdict_of_frames(stack, DEPTH, stack[i].frame, &index), CALL_ON_STACK);
        assert_int_equal(index, i);
    }
}

static void a_call_below_the_stack_pointer_or_between_frames_was_left(void **state)
{
    (void)state;
    size_t index = 0;
    assert_int_equal(verdict_of_frames(stack, DEPTH, 0xff8, &index), CALL_LEFT);
    assert_int_equal(verdict_of_frames(stack, DEPTH, 0x1030, &index), CALL_LEFT);
}

static void a_short_or_guessed_stack_proves_nothing(void **state)
{
    (void)state;
    size_t index = 0;
    assert_int_equal(verdict_of_frames(stack, 0, 0x1018, &index), CALL_UNSURE);
    assert_int_equal(verdict_of_frames(stack, DEPTH, 0x2000, &index), CALL_UNSURE);

    struct raw_frame guessed[DEPTH] = {stack[0], stack[1], stack[2]};
    guessed[1].guessed = true;
    assert_int_equal(verdict_of_frames(guessed, DEPTH, 0x1018, &index), CALL_ON_STACK);
    assert_int_equal(verdict_of_frames(guessed, DEPTH, 0x1030, &index), CALL_UNSURE);
    assert_int_equal(verdict_of_frames(guessed, DEPTH, 0x1098, &index), CALL_UNSURE);
}

static void only_time_that_probes_have_added_is_excused(void **state)
{
    (void)state;
    assert_int_equal(allowance_for_probes_ns(NS_PER_S, 0, 0), 0);
    assert_int_equal(allowance_for_probes_ns(NS_PER_S, 0, NS_PER_S / 2), 0);
    assert_int_equal(allowance_for_probes_ns(NS_PER_S, 400 * NS_PER_MS, 0), 500 * NS_PER_MS);
    /* Probes took half of the time on a CPU, so half of the wait for one is theirs too. */
    assert_int_equal(allowance_for_probes_ns(NS_PER_S, 400 * NS_PER_MS, 200 * NS_PER_MS),
                     625 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_whose_frame_is_on_the_stack_is_under_way),
        cmocka_unit_test(a_call_below_the_stack_pointer_or_between_frames_was_left),
        cmocka_unit_test(a_short_or_guessed_stack_proves_nothing),
        cmocka_unit_test(only_time_that_probes_have_added_is_excused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
