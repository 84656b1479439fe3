#include "agent/values.h"

#include <string.h>

uint64_t values_hash_text(uint64_t key, const char *text, size_t bytes)
{
    uint64_t word = 0;
    for (; bytes >= sizeof word; text += sizeof word, bytes -= sizeof word) {
        memcpy(&word, text, sizeof word);
        key = pool_key(key, word);
    }
    for (word = 0; bytes > 0;)
        word = word << 8 | (uint8_t)text[--bytes];
    return pool_key(key, word);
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
