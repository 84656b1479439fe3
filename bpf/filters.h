/* A row's `--where` filter, as the BPF program follows it. snapshot/filter.h has the concept. */
#pragma once

#include "bpf/shared.h"

enum {
    PD_MAX_FILTERS = 1024,
    PD_MAX_TESTS = 32,
    PD_ACCEPT = PD_MAX_TESTS, /* as the next test; any higher number rejects */
    PD_CONSTANT_BYTES = 256,  /* of one string, with its NUL */
    PD_CONSTANTS_BYTES = 2048,

    /* In place of the `split_figures` of a call that only its result can decide. Until then it is
     * in no figure. */
    PD_UNDECIDED = 0x7ffffffe,
};

enum pd_test_kind {
    PD_TEST_RANGE,
    PD_TEST_PREFIX,
    PD_TEST_TEXT, /* a prefix that takes in the NUL, of a string that is not cut */
    PD_TEST_NULL, /* holds for a field that was not read, and else is a range */
};

struct pd_test {
    __u64 low, high;                     /* of pd_order(), both included */
    __u16 value_offset, constant_offset; /* in the call's text, and in the filter's */
    __u16 length;
    __u8 kind, field, negated, at_exit;
    __u8 is_signed, is_float, shift;
    __u8 if_true, if_false;
    __u8 padding;
};

struct pd_filter {
    struct pd_test tests[PD_MAX_TESTS];
    char constants[PD_CONSTANTS_BYTES + PD_CONSTANT_BYTES];
};

/* Maps a field's number to one that is in the same order when taken as unsigned. A float's sign is
 * shifted to the top. */
static inline __u64 pd_order(const struct pd_test *test, __u64 number)
{
    number <<= test->shift & 63;
    __u64 below_zero = (__u64)((__s64)number >> 63) & -(__u64)test->is_float;
    return number ^ (below_zero | (__u64)test->is_signed << 63);
}
