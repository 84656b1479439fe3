/*
 * Judging calls, events and spans by their row's filter. One that fails gets no slot, so nothing
 * else ever hears of it.
 */
#pragma once

#include "bpf/fields.bpf.h"
#include "bpf/filters.h"

HASH(filters, __u32, struct pd_filter, PD_MAX_FILTERS);

enum verdict {
    VERDICT_FAILS,
    VERDICT_UNREADABLE, /* it fails, and a value that was compared could not be read */
    VERDICT_PASSES,
    VERDICT_UNDECIDED,
};

/* What a test comes to, as bits. */
enum {
    TEST_HOLDS = 1 << 0,
    TEST_MET_NULL = 1 << 1,
    TEST_MET_RESULT = 1 << 2,
};

static __always_inline bool text_starts_with(const struct pd_filter *filter,
                                             const struct pd_test *test, __u64 text_id)
{
    const struct pd_text *text = bpf_map_lookup_elem(&texts, &text_id);
    if (!text)
        return 0;
    __u64 value = test->value_offset;
    __u64 constant = test->constant_offset;
    OPAQUE(value);
    OPAQUE(constant);
    if (value >= PD_TEXT_BYTES || constant >= PD_CONSTANTS_BYTES)
        return 0;
    for (int i = 0; i < PD_CONSTANT_BYTES && i < FRESH(test->length); i++)
        if (text->bytes[value + i] != filter->constants[constant + i])
            return 0;
    return 1;
}

VERIFIED_ONCE int test_run(const struct pd_filter *filter, const struct pd_test *test,
                           const struct pd_values *values, __u64 text_id, int is_open)
{
    if (!filter || !test || !values)
        return 0;
    /* No test can spoil a filter by holding, so one that fails even then is decided. */
    if (test->at_exit && is_open)
        return TEST_HOLDS | TEST_MET_RESULT;
    __u64 field = test->field % PD_MAX_FIELDS;
    bool is_cut = values->cut >> field & 1;
    if (!(values->read >> field & 1))
        return test->kind == PD_TEST_NULL && !is_cut ? !test->negated : TEST_MET_NULL;
    bool matches = false;
    if (test->kind == PD_TEST_RANGE || test->kind == PD_TEST_NULL) {
        __u64 place = pd_order(test, values->numbers[field]);
        matches = place >= test->low && place <= test->high;
    } else if (test->kind == PD_TEST_PREFIX || !is_cut) {
        matches = text_starts_with(filter, test, text_id);
    }
    return matches != test->negated;
}

/* An open call has no result yet. */
VERIFIED_ONCE int filter_judge(__u32 filter_id, const struct pd_values *values, __u64 text_id,
                               int is_open)
{
    const struct pd_filter *filter = bpf_map_lookup_elem(&filters, &filter_id);
    if (!filter)
        return VERDICT_PASSES;
    __u64 index = 0;
    __u32 met = 0;
    for (int i = 0; i < PD_MAX_TESTS && index < PD_MAX_TESTS; i++) {
        const struct pd_test *test = &filter->tests[index];
        __u32 result = test_run(filter, test, values, text_id, is_open);
        met |= result;
        /* Without a branch, which would double the verifier's work at each test. */
        __u64 holds = result & TEST_HOLDS;
        OPAQUE(holds);
        index = test->if_true * holds + test->if_false * (1 - holds);
        OPAQUE(index);
    }
    if (index == PD_ACCEPT)
        return met & TEST_MET_RESULT ? VERDICT_UNDECIDED : VERDICT_PASSES;
    return met & TEST_MET_NULL ? VERDICT_UNREADABLE : VERDICT_FAILS;
}

/* Counts a call that has failed. Returns whether it goes on. */
static __always_inline bool verdict_apply(struct pd_row *row, int verdict)
{
    if (verdict >= VERDICT_PASSES)
        return true;
    ADD(row->filtered, 1);
    if (verdict == VERDICT_UNREADABLE)
        ADD(row->unjudged, 1);
    return false;
}

/* Judges a call at its entry, or an event, by reading its fields into the thread's scratch. Returns
 * whether it goes on. */
VERIFIED_ONCE int entry_admit(struct thread *thread, const struct pd_action *action,
                              struct pd_row *row, struct place *place)
{
    if (!thread || !action || !row || !place)
        return 0;
    struct pd_call *call = &thread->scratch;
    __u64 text_id = scratch_text_id(thread);
    call->layout = action->layout;
    call->values.read = call->values.cut = 0;
    if (row->text_bytes && !bpf_map_lookup_elem(&texts, &text_id))
        text_create(call, text_id, blank_at(0));
    fields_read(call, text_id, 0);
    int verdict = filter_judge(row->filter, &call->values, text_id, action->layout != 0);
    place->undecided = verdict == VERDICT_UNDECIDED ? PD_UNDECIDED : 0;
    return verdict_apply(row, verdict);
}
