#include "tests/unit/made_snapshot.h"

#include <math.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_within_2_percent(int64_t found, int64_t truth)
{
    assert_in_range(found, truth - truth / 50, truth + truth / 50);
}

static void percentiles_are_within_two_percent(void **state)
{
    (void)state;
    static const int per_mille[] = {1, 70, 500, 900, 990, 999, 1000};
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct arena *arena = arena_create();
        int64_t count = 1 + below(&seed, 2000);
        int64_t *times = arena_new(arena, int64_t, (size_t)count);
        int64_t octaves = 1 + below(&seed, 42);
        for (int64_t i = 0; i < count; i++)
            times[i] = below(&seed, INT64_C(2) << below(&seed, octaves));
        struct figures figures = figures_of(arena, times, (size_t)count);
        for (size_t i = 0; i < COUNT_OF(per_mille); i++)
            assert_within_2_percent(figures_quantile_ns(&figures, per_mille[i] / 1000.0),
                                    times[(count * per_mille[i] + 999) / 1000 - 1]);
        arena_release(arena);
    }
}

static void an_interval_undoes_a_sum(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        struct arena *arena = arena_create();
        struct figures before = made_figures(arena, &seed);
        struct figures added = made_figures(arena, &seed);
        struct figures now = figures_add(arena, &before, &added);
        struct figures since = figures_since(arena, &now, &before);
        assert_int_equal(since.calls, added.calls);
        assert_int_equal(since.total_ns, added.total_ns);
        assert_int_equal(since.histogram.count, added.histogram.count);
        if (added.completed) {
            assert_memory_equal(since.histogram.items, added.histogram.items,
                                added.histogram.count * sizeof(struct bucket));
            assert_within_2_percent(since.min_ns, added.min_ns);
            assert_within_2_percent(since.max_ns, added.max_ns);
        } else {
            assert_true(since.max_ns < 0 && figures_quantile_ns(&since, 0.5) < 0);
        }
        arena_release(arena);
    }
}

static void rates_count_only_the_time_that_a_row_was_there(void **state)
{
    (void)state;
    struct row rows[] = {
        {.id = 2, .probed_ns = 500 * NS_PER_MS, .figures = {.calls = 10, .untimed = 10}},
        {.id = 3, .state = ROW_PAUSED, .skipped_ns = NS_PER_S},
    };
    struct snapshot before = {.elapsed_ns = 10 * NS_PER_S};
    struct snapshot now = {.elapsed_ns = 11 * NS_PER_S, .functions = {rows, 2}};

    struct summary added_later = row_summarize(&rows[0], &now, &before);
    assert_true(!added_later.sampled && added_later.rate.value == 20);
    assert_true(added_later.busy.value < 0 && added_later.mean_ns < 0);
    assert_true(estimate_shown(row_summarize(&rows[1], &now, &before).rate) < 0);
}

/* Every row has had three calls, of 1 µs, 1 ms and 1 s, in each tick so far. */
static const struct snapshot *tick(const struct snapshot *before, int64_t number,
                                   int64_t interval_ns, size_t row_count)
{
    struct snapshot *now = snapshot_create();
    now->elapsed_ns = number * interval_ns;
    int64_t times[] = {NS_PER_US, NS_PER_MS, NS_PER_S};
    struct figures figures = figures_of(now->arena, times, 3);
    figures.calls = figures.completed = 3 * number;
    figures.total_ns *= number;
    for (size_t i = 0; i < 3; i++)
        ((struct bucket *)figures.histogram.items)[i].count = number;
    struct row *rows = arena_new(now->arena, struct row, row_count);
    for (uint32_t i = 0; i < row_count; i++)
        rows[i] = (struct row){.id = i + 1, .probed_ns = now->elapsed_ns, .figures = figures};
    now->functions = (struct rows){rows, row_count};
    history_extend(now, before);
    snapshot_release(before);
    return now;
}

static void check_history(int64_t interval_ns, int64_t ticks, size_t row_count, size_t unjoined)
{
    const struct snapshot *now = NULL;
    for (int64_t number = 1; number <= ticks; number++)
        now = tick(now, number, interval_ns, row_count);
    const struct history *history = now->history;
    size_t count = history->periods.count;
    assert_in_range(count, unjoined, HISTORY_MAX_PERIODS);

    int64_t reached_ns = history->periods.items[0]->from_elapsed_ns;
    assert_in_range(now->elapsed_ns - reached_ns, MIN(3600 * NS_PER_S, now->elapsed_ns),
                    MAX(5400 * NS_PER_S, 120 * interval_ns));
    size_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct history_period *period = history->periods.items[i];
        assert_int_equal(period->from_elapsed_ns, reached_ns);
        int64_t length = (period->to_elapsed_ns - reached_ns) / interval_ns;
        assert_true(length == 1 || i < count - unjoined);
        const struct history_point *point = history_point(period, (uint32_t)row_count);
        assert_int_equal(point->completed, 3 * length);
        assert_int_equal(point->bands.items[2].count, length);
        assert_within_2_percent(point->p50_ns, NS_PER_MS);
        assert_true(fabs(point->rate * (double)interval_ns / NS_PER_S - 3) < 0.001);
        reached_ns = period->to_elapsed_ns;
        size_bytes += period->size_bytes;
    }
    assert_int_equal(reached_ns, now->elapsed_ns);
    assert_true(size_bytes <= HISTORY_MAX_BYTES);
    snapshot_release(now);
}

static void history_keeps_an_hour_within_its_bounds(void **state)
{
    (void)state;
    check_history(NS_PER_S, 8000, 2, 120);
    check_history(10 * NS_PER_MS, 1000, 1, 120);
    check_history(600 * NS_PER_S, 200, 1, 120);
    check_history(30 * NS_PER_S, 130, 3000, 14);
}

static void bands_hold_what_their_floors_say(void **state)
{
    (void)state;
    for (uint32_t band = 1; band < HISTORY_BANDS; band++) {
        assert_int_equal(history_band_of(history_band_floor_ns(band)), band);
        assert_int_equal(history_band_of(history_band_floor_ns(band) - 1), band - 1);
    }
    assert_int_equal(history_band_of(INT64_MAX), HISTORY_BANDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_two_percent),
        cmocka_unit_test(an_interval_undoes_a_sum),
        cmocka_unit_test(rates_count_only_the_time_that_a_row_was_there),
        cmocka_unit_test(history_keeps_an_hour_within_its_bounds),
        cmocka_unit_test(bands_hold_what_their_floors_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
