#include "snapshot/formats/csv.h"
#include "snapshot/formats/folded.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/prometheus.h"
#include "snapshot/formats/text.h"
#include "snapshot/merge.h"
#include "snapshot/value.h"
#include "tests/unit/made_snapshot.h"

#include <math.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Releases `snapshot`. */
static char *to_json(const struct snapshot *snapshot)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_true(snapshot_write_json(stream, snapshot, NULL));
    fclose(stream);
    snapshot_release(snapshot);
    return text;
}

static const struct snapshot *from_json(const char *text)
{
    struct error error = {0};
    const struct snapshot *snapshot = snapshot_parse(text, strlen(text), &error);
    assert_string_equal(error.message, "");
    return snapshot;
}

static const struct snapshot *through_a_file(const struct snapshot *snapshot)
{
    char *text = to_json(snapshot);
    snapshot = from_json(text);
    free(text);
    return snapshot;
}

static void auto_save_a_loaded_file_changes_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        char *first = to_json(made_snapshot(seed));
        char *second = to_json(from_json(first));
        assert_string_equal(first, second);
        free(first);
        free(second);
    }
}

static void captured_values_survive(void **state)
{
    (void)state;
    const struct field fields[] = {
        {"z", {VALUE_UNSIGNED, .number = UINT64_MAX}},
        {"y", {VALUE_SIGNED, .number = (uint64_t)INT64_MIN}},
        {"x", {VALUE_HEX, .number = 0xdead}},
        {"w", {VALUE_TEXT, .cut = true, .text = "caf\xc3"}},
        {"v", {VALUE_TEXT, .text = "wait..."}},
        {"u", {VALUE_TEXT, .text = "42"}},
        {"t", {.kind = VALUE_UNREADABLE}},
    };
    struct snapshot *made = snapshot_create();
    ONE(made->arena, made->open_calls, {.function = "f", .fields = {fields, COUNT_OF(fields)}});
    const struct snapshot *loaded = through_a_file(made);
    char *text = fields_format(&loaded->open_calls.items[0].fields);
    assert_string_equal(text, "z=18446744073709551615 y=-9223372036854775808 x=0xdead "
                              "w=\"caf\\\\xc3\"... v=\"wait...\" u=\"42\" t=?");
    free(text);
    snapshot_release(loaded);
}

static void every_cut_off_file_is_refused(void **state)
{
    (void)state;
    char *text = to_json(made_snapshot(1));
    for (size_t size = 1; size < strlen(text) - 1; size += 1 + size / 200) {
        char *part = memcpy(xcalloc(size, 1), text, size);
        struct error error = {0};
        assert_null(snapshot_parse(part, size, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_non_null(strstr(error.message, "cut off"));
        free(part);
    }
    free(text);
}

static void merging_gives_the_same_bytes_in_any_order(void **state)
{
    (void)state;
    enum {
        FILES = 14
    };
    for (uint64_t round = 0; round < 8; round++) {
        uint64_t seed = round;
        uint64_t order[FILES];
        for (size_t i = 0; i < FILES; i++)
            order[i] = round * FILES + i;
        char *expected = NULL;
        for (int shuffle = 0; shuffle < 4; shuffle++) {
            struct merge *merge = merge_create();
            int64_t calls = 0;
            for (int64_t i = 0; i < FILES; i++) {
                int64_t pick = i + below(&seed, FILES - i);
                uint64_t next = order[pick];
                order[pick] = order[i];
                order[i] = next;
                const struct snapshot *snapshot = through_a_file(made_snapshot(next));
                assert_true(merge_add(merge, snapshot, NULL));
                vec_each(row, &snapshot->functions)
                    calls += row->figures.calls;
                snapshot_release(snapshot);
            }
            const struct snapshot *sum = merge_result(merge);
            merge_destroy(merge);
            vec_each(row, &sum->functions)
                calls -= row->figures.calls;
            assert_int_equal(calls, 0);
            char *text = to_json(through_a_file(sum));
            assert_string_equal(text, expected ? expected : text);
            free(expected);
            expected = text;
        }
        free(expected);
    }
}

static void no_format_passes_on_a_control_code(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        const struct snapshot *snapshot = made_snapshot(seed);
        char *text = NULL;
        size_t size = 0;
        FILE *stream = open_memstream(&text, &size);
        snapshot_write_report(stream, snapshot, false);
        snapshot_write_interval(stream, snapshot, NULL, true);
        snapshot_write_json_line(stream, snapshot, NULL);
        snapshot_write_json(stream, snapshot, NULL);
        snapshot_write_csv(stream, snapshot);
        snapshot_write_prometheus(stream, snapshot, true);
        snapshot_write_folded(stream, snapshot);
        fclose(stream);
        assert_null(strpbrk(text, "\x1b\x7f\xff"));
        free(text);
        snapshot_release(snapshot);
    }
}

static void a_log_row_is_one_line_without_formulas(void **state)
{
    (void)state;
    const struct field field = {"sql", {VALUE_TEXT, .text = "a,\"b\"\r\n"}};
    const struct frame caller = {.module = "app", .address = 0x1f};
    const struct log_row row = {LOG_STEP, 7,      1500,    10, 11,      " =cmd()", "-x;y",
                                "@span",  "a..b", &caller, 5,  UNKNOWN, true,      {&field, 1}};
    struct csv_text out = {0};
    csv_add_log_row(&out, 0xabc, &row);
    vec_push(&out, '\0');
    assert_string_equal(out.items, "0000000000000abc-7,1970-01-01T00:00:00.000001Z,10,11,"
                                   "\"' =cmd()\",\"'-x;y\",\"'@span\",step,a..b,0x1f,app,5,,"
                                   "\"sql=\"\"a,\\\"\"b\\\"\"\\r\\n\"\"\",true\n");
    vec_finish(&out);
}

static void no_file_is_larger_than_its_limit(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        const struct snapshot *snapshot = made_snapshot(seed);
        char *whole = to_json(snapshot_retain(snapshot));
        size_t limit = strlen(whole) - 1 - seed * strlen(whole) / 50, size = 0;
        char *text = NULL;
        FILE *stream = open_memstream(&text, &size);
        assert_true(snapshot_write_json_within(stream, snapshot, limit, NULL));
        fclose(stream);
        assert_in_range(size, 1, limit);
        const struct snapshot *read = from_json(text);
        assert_non_null(strstr(read->notes.items[0], "were cut to their"));
        snapshot_release(read);
        snapshot_release(snapshot);
        free(text);
        free(whole);
    }
}

/* 3,000 functions with stacks 70 deep, whose outer frames would take gigabytes. */
static void deep_stacks_are_cut_to_what_can_be_read(void **state)
{
    (void)state;
    char long_name[10000] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    const struct frame inner = {.function = "inner"}, outer = {.function = long_name};
    const struct frame *frames[70];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = i < 8 ? &inner : &outer;
    const struct slow_call call = {.thread = "", .stack = {frames, COUNT_OF(frames)}};
    const struct slow_call *calls[] = {&call, &call, &call};
    struct snapshot *snapshot = snapshot_create();
    struct row *rows = arena_new(snapshot->arena, struct row, 3000);
    for (uint32_t i = 0; i < 3000; i++)
        rows[i] = (struct row){.id = i + 1, .name = "busy", .slowest = {calls, COUNT_OF(calls)}};
    snapshot->functions = (struct rows){rows, 3000};

    const struct snapshot *read = through_a_file(snapshot);
    assert_int_equal(read->functions.count, 3000);
    const struct slow_calls *slowest = &read->functions.items[2999].slowest;
    assert_int_equal(slowest->count, 3);
    assert_int_equal(slowest->items[2]->stack.count, 8);
    assert_non_null(strstr(read->notes.items[0], "stacks were cut to their 8 innermost frames"));
    snapshot_release(read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_save_a_loaded_file_changes_nothing),
        cmocka_unit_test(captured_values_survive),
        cmocka_unit_test(every_cut_off_file_is_refused),
        cmocka_unit_test(merging_gives_the_same_bytes_in_any_order),
        cmocka_unit_test(no_format_passes_on_a_control_code),
        cmocka_unit_test(a_log_row_is_one_line_without_formulas),
        cmocka_unit_test(no_file_is_larger_than_its_limit),
        cmocka_unit_test(deep_stacks_are_cut_to_what_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
