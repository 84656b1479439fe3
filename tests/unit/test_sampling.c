/* Estimates for sampled rows, against what the made-up program really did. */
#include "tests/unit/made_snapshot.h"

#include "snapshot/formats/json.h"

#include <math.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_near(found, truth) assert_true(fabs((found) - (truth)) <= 0.02 * (truth))

static int set_up(void **state)
{
    *state = arena_create();
    return 0;
}

static int tear_down(void **state)
{
    arena_release(*state);
    return 0;
}

static struct figures calls_of(struct arena *arena, int64_t count, int64_t each_ns)
{
    struct bucket bucket = bucket_around(each_ns);
    bucket.count = count;
    return (struct figures){count,
                            count,
                            .total_ns = count * each_ns,
                            .self_ns = count * each_ns,
                            .min_ns = each_ns,
                            .max_ns = each_ns,
                            .histogram = {arena_copy(arena, &bucket, 1, sizeof bucket), 1}};
}

/* In 10 s it made 4 million calls of 1 µs. Probes saw 1 in 400, and added 300 ns to each. */
static struct row hot_row(struct arena *arena)
{
    return (struct row){.id = 1,
                        .name = "hot",
                        .state = ROW_SAMPLED,
                        .probed_ns = NS_PER_S / 2,
                        .skipped_ns = 19 * NS_PER_S / 2,
                        .figures = calls_of(arena, 10000, 1300),
                        .unseen = {3990000, 3990000, 19 * NS_PER_S / 2, 0, 0},
                        .floor_ns = 300};
}

static struct summary summary_of(const struct row *row)
{
    const struct snapshot now = {.elapsed_ns = 10 * NS_PER_S, .functions = {row, 1}};
    return row_summarize(row, &now, NULL);
}

static void a_rate_is_given_only_within_a_quarter_of_both_bounds(void **state)
{
    struct row row = hot_row(*state);
    assert_near(summary_of(&row).rate.value, 400000);
    row.unseen.least = 2990000;
    row.unseen.most = 4990000;
    assert_true(summary_of(&row).rate.value == 375000);
    row.unseen.most += 1000;
    struct summary wide = summary_of(&row);
    assert_true(wide.rate.value < 0 && wide.rate.low == 300000 && wide.rate.high == 500100);
    assert_int_equal(estimate_accuracy(wide.busy), ACCURACY_AT_LEAST);
    assert_near(estimate_shown(wide.busy), 0.3);
}

static void the_collectors_estimate_stands_between_wide_bounds(void **state)
{
    struct row row = hot_row(*state);
    row.unseen = (struct unseen){1990000, 7990000, row.skipped_ns, 3990000, row.skipped_ns};
    assert_near(summary_of(&row).rate.value, 400000);
    row.unseen.bounded_ns = 0;
    assert_near(summary_of(&row).rate.value, 400000);
    row.unseen.likely_ns = row.skipped_ns / 100 * 79;
    assert_true(summary_of(&row).rate.value < 0);
}

static void an_upper_bound_needs_most_of_the_skipped_time(void **state)
{
    struct row row = hot_row(*state);
    row.unseen.bounded_ns = row.skipped_ns / 100 * 96;
    assert_near(summary_of(&row).rate.high, 400000 / 0.96);
    row.unseen.bounded_ns = row.skipped_ns / 100 * 94;
    struct estimate rate = summary_of(&row).rate;
    assert_true(rate.high < 0 && rate.value < 0 && rate.low == 400000);
}

static void long_calls_are_added_and_short_ones_scaled(void **state)
{
    struct row row = hot_row(*state);
    assert_near(summary_of(&row).busy.value, 0.4);
    struct figures timed = calls_of(*state, 1, 300 * NS_PER_MS);
    row.figures = figures_add(*state, &row.figures, &timed);
    struct summary without = summary_of(&row);
    assert_near(without.busy.value, 0.43);
    assert_false(without.max_at_least);

    row.found = calls_of(*state, 4, 500 * NS_PER_MS);
    struct summary with = summary_of(&row);
    assert_near(with.busy.value, 0.63);
    assert_true(with.max_at_least && with.max_ns == 500 * NS_PER_MS);
    assert_true(with.mean_ns == without.mean_ns && with.p999_ns == without.p999_ns);

    /* A thread has no buckets, and its long call must not be scaled either. */
    struct figures thread = row.figures;
    thread.histogram.count = 0;
    const struct snapshot now = {.elapsed_ns = 10 * NS_PER_S, .functions = {&row, 1}};
    assert_near(row_summarize_part(&row, &thread, NULL, &now, NULL).busy.value, 0.43);
}

static void a_found_call_is_the_maximum_of_its_interval_only(void **state)
{
    struct row rows[3];
    const struct snapshot *before = NULL;
    for (int64_t i = 0; i < 3; i++) {
        rows[i] = (struct row){.id = 1, .state = ROW_PAUSED, .skipped_ns = (i + 1) * NS_PER_S};
        if (i > 0)
            rows[i].found = calls_of(*state, 1, 500 * NS_PER_MS);
        struct snapshot *now = snapshot_create();
        now->elapsed_ns = rows[i].skipped_ns;
        now->functions = (struct rows){&rows[i], 1};
        history_extend(now, before);
        struct summary summary = row_summarize(&rows[i], now, before);
        const struct history_point *point = history_point(now->history->periods.items[i], 1);
        assert_int_equal(summary.max_ns, i == 1 ? 500 * NS_PER_MS : UNKNOWN);
        assert_int_equal(point->max_ns, summary.max_ns);
        assert_true(point->max_at_least == (i == 1) && point->rate_at_least);
        assert_true(summary.p99_ns < 0 && summary.busy.low == (i == 1 ? 0.5 : 0));
        snapshot_release(before);
        before = now;
    }
    snapshot_release(before);
}

static void a_callee_is_no_busier_than_its_only_caller(void **state)
{
    struct row rows[] = {hot_row(*state),
                         {.id = 2, .name = "request", .figures = calls_of(*state, 1000, 3000000)}};
    const struct tree_node tree[] = {{-1, 2, 1000, 0, 0}, {0, 1, 9000, 0, 0}, {-1, 1, 1000, 0, 0}};
    struct snapshot now = {.elapsed_ns = 10 * NS_PER_S, .functions = {rows, 2}, .tree = {tree, 2}};
    assert_near(row_summarize(&rows[0], &now, NULL).busy.value, 0.3);
    now.tree.count = 3;
    assert_near(row_summarize(&rows[0], &now, NULL).busy.value, 0.4);
}

static void a_json_line_has_bounds_in_place_of_poor_estimates(void **state)
{
    struct row row = hot_row(*state);
    row.unseen.bounded_ns = 0;
    row.found = calls_of(*state, 1, 500 * NS_PER_MS);
    struct snapshot *now = snapshot_create();
    now->elapsed_ns = 10 * NS_PER_S;
    now->functions = (struct rows){&row, 1};
    char line[4096] = "";
    FILE *stream = fmemopen(line, sizeof line - 1, "w");
    snapshot_write_json_line(stream, now, NULL);
    fclose(stream);
    snapshot_release(now);
    static const char *const parts[] = {
        "\"max_ns\":500000000,", "\"max_at_least\":true", "\"found_calls\":1",
        "\"rate\":null,\"rate_range\":[400000.0,null]", "\"busy\":null,\"busy_range\":[0.4"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!strstr(line, parts[i]))
            fail_msg("no %s in %s", parts[i], line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_is_given_only_within_a_quarter_of_both_bounds),
        cmocka_unit_test(the_collectors_estimate_stands_between_wide_bounds),
        cmocka_unit_test(an_upper_bound_needs_most_of_the_skipped_time),
        cmocka_unit_test(long_calls_are_added_and_short_ones_scaled),
        cmocka_unit_test(a_found_call_is_the_maximum_of_its_interval_only),
        cmocka_unit_test(a_callee_is_no_busier_than_its_only_caller),
        cmocka_unit_test(a_json_line_has_bounds_in_place_of_poor_estimates),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
