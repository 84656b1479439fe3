#include "agent/values.h"

#include "agent/pools.h"

#include <string.h>

uint64_t values_hash(uint64_t seed, struct value_source value)
{
    uint64_t key = pool_key(seed, value.number);
    for (size_t done = 0; done < value.text_bytes; done += sizeof key) {
        uint64_t word = 0;
        size_t left = value.text_bytes - done;
        memcpy(&word, (const char *)value.text + done, left < sizeof word ? left : sizeof word);
        key = pool_key(key, word);
    }
    return key;
}

static bool test_holds(const struct recorded_capture *capture, struct recorded_test test,
                       const struct recorded_values *values)
{
    test.field %= RECORDING_FIELDS;
    bool is_read = values->read >> test.field & 1;
    if (test.kind == RECORDED_TEST_NULL)
        return is_read == test.negated;
    if (!is_read)
        return false;
    struct value_source value = values_get(capture, test.field, values);
    if (test.kind == RECORDED_TEST_RANGE) {
        uint64_t rank = recorded_rank(&test, value.number);
        return (test.low <= rank && rank <= test.high) != test.negated;
    }
    bool has_prefix = value.text && test.high <= value.text_bytes &&
                      test.low <= RECORDING_CONSTANT_BYTES - test.high &&
                      memcmp(value.text, capture->constants + test.low, test.high) == 0;
    bool is_whole = test.high == value.text_bytes && !(values->cut >> test.field & 1);
    return (has_prefix && (test.kind == RECORDED_TEST_PREFIX || is_whole)) != test.negated;
}

bool values_pass(const struct recorded_capture *capture, const struct recorded_values *values)
{
    size_t next = capture->test_count ? 0 : RECORDED_ACCEPT;
    for (int steps = 0; steps < RECORDING_TESTS && next < RECORDING_TESTS; steps++) {
        struct recorded_test test = capture->tests[next];
        next = test_holds(capture, test, values) ? test.if_true : test.if_false;
    }
    return next == RECORDED_ACCEPT;
}
