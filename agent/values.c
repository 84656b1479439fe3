#include "agent/values.h"

#include "agent/pools.h"

#include <string.h>

/* The recording is cleared under running threads when perfdash leaves, so even what perfdash wrote
 * is kept within bounds. */
static struct recorded_field field_at(const struct recorded_capture *capture, size_t index)
{
    struct recorded_field field = capture->fields[index % RECORDING_FIELDS];
    if (field.text_room > RECORDING_LABEL_BYTES ||
        field.text_offset + field.text_room > RECORDING_TEXT_BYTES)
        return (struct recorded_field){RECORDED_MISSING, 0, 0};
    return field;
}

void values_keep(const struct recorded_capture *capture, size_t field, struct value_source source,
                 struct recorded_values *values)
{
    struct recorded_field place = field_at(capture, field);
    if (place.flags & RECORDED_MISSING || (place.flags & RECORDED_TEXT && !source.text))
        return;
    if (place.flags & RECORDED_TEXT) {
        bool is_cut = source.text_bytes > place.text_room;
        source.number = is_cut ? place.text_room : source.text_bytes;
        memcpy(values->text + place.text_offset, source.text, source.number);
        values->cut |= (uint32_t)is_cut << field;
    }
    values->numbers[field] = source.number;
    values->read |= 1U << field;
}

void values_keep_result(const struct recorded_capture *capture, struct value_source source,
                        struct recorded_values *values)
{
    for (size_t i = 0; i < capture->field_count && i < RECORDING_FIELDS; i++)
        if (capture->fields[i].flags & RECORDED_RESULT)
            values_keep(capture, i, source, values);
}

struct value_source values_get(const struct recorded_capture *capture, size_t field,
                               const struct recorded_values *values)
{
    field %= RECORDING_FIELDS;
    struct recorded_field place = field_at(capture, field);
    if (!(values->read >> field & 1))
        return (struct value_source){0};
    uint64_t number = values->numbers[field];
    if (!(place.flags & RECORDED_TEXT))
        return (struct value_source){.number = number};
    number = number < place.text_room ? number : place.text_room;
    return (struct value_source){number, values->text + place.text_offset, number};
}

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
