/* The IL rewriter, on made-up methods. Real ones are in tests/kernel/test_dotnet_methods.py. */
#include "base/table.h"
#include "tests/unit/il_check.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    MOST_INSTRUCTIONS = 120
};

/* Opcodes with each size of operand, and each way to branch or end. */
static const struct {
    enum il_opcode opcode;
    uint8_t size;
} choices[] = {
    {IL_POP, 0},   {0x0e, 1},       {IL_LDLOC, 2},   {IL_CALL, 4},  {IL_LDC_I8, 8},
    {IL_RET, 0},   {IL_BR_S, 1},    {0x37, 1},       {IL_BR, 4},    {0x44, 4},
    {IL_LEAVE, 4}, {IL_LEAVE_S, 1}, {IL_SWITCH, 12}, {IL_THROW, 0}, {IL_RETHROW, 0},
};

static uint64_t next(uint64_t *seed)
{
    return *seed = hash_number(*seed, 1);
}

static void aim_branches(struct byte_list *code, const uint32_t *starts, size_t count,
                         uint64_t *seed)
{
    il_each(instruction, bytes_of_list(code)) {
        size_t size = MIN(instruction.operand.size, 4);
        int64_t end = instruction.offset + instruction.size;
        for (size_t i = 0; i < il_target_count(&instruction); i++) {
            int64_t distance = starts[next(seed) % count] - end;
            if (size == 1 && distance != (int8_t)distance)
                distance = -(int64_t)instruction.size;
            memcpy(code->items + end - (i + 1) * size, &distance, size);
        }
    }
}

static struct il_body make_body(struct byte_list *code, uint64_t *seed)
{
    uint32_t starts[MOST_INSTRUCTIONS + 1];
    size_t count = 2 + next(seed) % (MOST_INSTRUCTIONS - 1);
    for (size_t i = 0; i < count; i++) {
        starts[i] = code->count;
        size_t choice = i + 1 < count ? next(seed) % COUNT_OF(choices) : 5;
        bool is_switch = choices[choice].opcode == IL_SWITCH;
        il_emit(code, choices[choice].opcode, is_switch ? 2 : next(seed),
                MIN(choices[choice].size, 8));
        byte_list_add_number(code, 0, is_switch ? 4 : 0);
    }
    starts[count] = code->count;
    aim_branches(code, starts, count, seed);
    struct il_body body = {.code = bytes_of_list(code), .inits_locals = next(seed) % 2};
    for (uint64_t left = next(seed) % 4; left; left--) {
        size_t middle = 1 + next(seed) % (count - 1);
        uint32_t from = starts[next(seed) % middle];
        uint32_t to = starts[middle + 1 + next(seed) % (count - middle)];
        vec_push(&body.clauses,
                 (struct il_clause){(1 << next(seed) % 4) / 2, from, starts[middle] - from,
                                    starts[middle], to - starts[middle], from});
    }
    return body;
}

static void test_wrapped_code_does_what_it_did(void **state)
{
    (void)state;
    size_t taken = 0;
    for (uint64_t seed = 18, round = 0; round < 3000; round++) {
        struct byte_list code = {0};
        struct il_body body = make_body(&code, &seed);
        assert_true(wrap_and_check(&body, next(&seed) & ~(UINT64_C(1) << 10)));
        taken += wrap_and_check(&body, next(&seed) | 1 << 10);
        il_body_finish(&body);
        vec_finish(&code);
    }
    /* An insertion is taken only at the start of an instruction. */
    assert_in_range(taken, 300, 1500);
}

static void test_what_is_not_understood_is_refused(void **state)
{
    (void)state;
    static const struct {
        uint8_t size, code[12];
        const char *reason;
    } cases[] = {
        {5, {IL_JMP, 1, 0, 0, 6}, "jmp"},
        {8, {0xfe, 0x14, IL_CALL, 1, 0, 0, 6, IL_RET}, "tail calls"},
        {2, {0x24, IL_RET}, "unknown instruction at 0"},
        {3, {IL_RET, IL_CALL, 1}, "unknown instruction at 0x1"},
        {6, {IL_SWITCH, 0xff, 0xff, 0xff, 0xff, IL_RET}, "unknown instruction"},
        {1, {IL_POP}, "runs off its end"},
        {3, {IL_BR_S, 1, IL_RET}, "leads to no instruction"},
        {3, {IL_BR_S, 0xff, IL_RET}, "leads to no instruction"},
        {6, {IL_BR_S, 2, 0xfe, 0x13, IL_LDIND_I4, IL_RET}, "leads to no instruction"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        assert_false(
            il_can_wrap(&(struct il_body){.code = {cases[i].code, cases[i].size}}, &error));
        assert_non_null(strstr(error.message, cases[i].reason));
    }
}

static void test_short_headers_and_clauses_are_read(void **state)
{
    (void)state;
    struct il_body body;
    static const uint8_t tiny[] = {2 << 2 | 2, IL_POP, IL_RET, 0xff};
    assert_true(il_body_parse(&body, (struct bytes){tiny, sizeof tiny}, NULL));
    assert_true(body.code.size == 2 && body.whole.size == 3 && body.max_stack == 8);
    assert_false(il_body_parse(&body, (struct bytes){tiny, 2}, NULL));

    static const uint8_t fat[] = {
        0x1b, 0x30, 1, 0, 4, 0, 0, 0, 7, 0, 0, 0x11, IL_LEAVE_S, 1, IL_ENDFINALLY, IL_RET, 1, 16,
        0,    0,    2, 0, 0, 0, 2, 2, 0, 1, 0, 0,    0,          0,
    };
    assert_true(il_body_parse(&body, (struct bytes){fat, sizeof fat}, NULL));
    assert_true(body.inits_locals && body.locals == 0x11000007 && body.clauses.count == 1);
    const struct il_clause expected = {IL_CLAUSE_FINALLY, 0, 2, 2, 1, 0};
    assert_memory_equal(body.clauses.items, &expected, sizeof expected);
    assert_true(wrap_and_check(&body, 0xb00));
    il_body_finish(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wrapped_code_does_what_it_did),
        cmocka_unit_test(test_what_is_not_understood_is_refused),
        cmocka_unit_test(test_short_headers_and_clauses_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
