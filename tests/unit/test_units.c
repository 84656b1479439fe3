#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_shown(struct unit_text shown, const char *expected)
{
    assert_string_equal(shown.text, expected);
}

static void durations_round_into_the_next_unit(void **state)
{
    (void)state;
    assert_shown(units_duration(-1, false), "-");
    assert_shown(units_duration(999, false), "999ns");
    assert_shown(units_duration(2100, false), "2.10µs");
    assert_shown(units_duration(2100, true), "2.10us");
    assert_shown(units_duration(9996, true), "10.0us");
    assert_shown(units_duration(999600, true), "1.00ms");
    assert_shown(units_duration(59990 * NS_PER_MS, true), "1m00s");
    assert_shown(units_duration(125 * NS_PER_S, true), "2m05s");
    assert_shown(units_duration(3599900 * NS_PER_MS, true), "1h00m");
}

static void unknown_and_small_are_not_shown_as_zero(void **state)
{
    (void)state;
    assert_shown(units_count(-1), "-");
    assert_shown(units_count(9999), "9999");
    assert_shown(units_count(1920000), "1.92M");
    assert_shown(units_rate(NAN), "-");
    assert_shown(units_rate(0), "0");
    assert_shown(units_rate(0.001), "<0.01");
    assert_shown(units_rate(14300), "14.3k");
    assert_shown(units_percent(-1), "-");
    assert_shown(units_percent(1e-6), "<0.1%");
    assert_shown(units_percent(0.013), "1.3%");
}

static void every_magnitude_fits_its_column(void **state)
{
    (void)state;
    for (int64_t value = INT64_MAX; value > 0; value -= value / 3000 + 1) {
        assert_in_range(strlen(units_duration(value, true).text), 1, 6);
        assert_in_range(strlen(units_count(value).text), 1, 5);
        assert_in_range(strlen(units_rate((double)value / 1000).text), 1, 5);
    }
}

static int64_t duration_of(const char *text)
{
    int64_t ns = -1;

    assert_true(units_parse_duration(text, &ns, NULL));
    return ns;
}

static void digits_are_those_of_printf(void **state)
{
    (void)state;
    char expected[sizeof(struct unit_text)];
    /* Every tie between two roundings is among these. */
    for (int ns = 1000; ns < 999500; ns += ns < 100000 ? 1 : 250) {
        double us = ns / 1000.0;
        snprintf(expected, sizeof expected, "%.*fus", (us < 99.95) + (us < 9.995), us);
        assert_shown(units_duration(ns, true), expected);
    }
    assert_shown(units_exact(0), "0");
    assert_shown(units_exact(INT64_MAX), "9223372036854775807");
    assert_shown(units_exact(-1), "-");
}

static void times_and_percentages_are_read(void **state)
{
    (void)state;
    double share = 0;

    assert_int_equal(duration_of("500ms"), 500 * NS_PER_MS);
    assert_int_equal(duration_of("1.5m"), 90 * NS_PER_S);
    assert_int_equal(duration_of("1h"), 3600 * NS_PER_S);
    assert_int_equal(duration_of("2"), 2 * NS_PER_S);
    assert_int_equal(duration_of("20µs"), 20 * NS_PER_US);
    assert_int_equal(duration_of("0"), 0);
    assert_true(units_parse_percent("2.5%", &share, NULL));
    assert_float_equal(share, 0.025, 1e-6);
}

static void bad_quantities_are_named_in_the_error(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "", "ms", "-1", "1e3", "nan", "0x10", "1.2.3", "5x", "1s2", ".", "99999999999999999999"};

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct error error = {0};
        int64_t ns = 0;
        double share = 0;
        assert_false(units_parse_duration(bad[i], &ns, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_non_null(strstr(error.message, bad[i]));
        assert_false(units_parse_percent(bad[i], &share, NULL));
    }
}

static void times_of_day_survive_a_round_trip(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int round = 0; round < 10000; round++) {
        int64_t wall_ns = rand_r(&seed) * (4 * NS_PER_S) + rand_r(&seed);
        int64_t read_ns = 0;
        struct clock_text iso = clock_format_iso(wall_ns, 9);
        assert_true(clock_parse_iso(iso.text, &read_ns));
        assert_int_equal(read_ns, wall_ns);
    }
}

static void times_of_day_honour_zones_and_the_calendar(void **state)
{
    (void)state;
    int64_t wall_ns = 0;

    assert_true(clock_parse_iso("2024-02-29T12:30:00.1239+02:30", &wall_ns));
    assert_int_equal(wall_ns, 1709200800 * NS_PER_S + 123900 * NS_PER_US);
    struct clock_text iso = clock_format_iso(wall_ns, 3);
    assert_string_equal(iso.text, "2024-02-29T10:00:00.123Z");

    assert_false(clock_parse_iso("2023-02-29T10:00:00Z", &wall_ns));
    assert_false(clock_parse_iso("2024-01-01T10:00:00", &wall_ns));
    assert_false(clock_parse_iso("1969-12-31T23:59:59Z", &wall_ns));
    assert_false(clock_parse_iso("2263-01-01T00:00:00Z", &wall_ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_round_into_the_next_unit),
        cmocka_unit_test(unknown_and_small_are_not_shown_as_zero),
        cmocka_unit_test(every_magnitude_fits_its_column),
        cmocka_unit_test(digits_are_those_of_printf),
        cmocka_unit_test(times_and_percentages_are_read),
        cmocka_unit_test(bad_quantities_are_named_in_the_error),
        cmocka_unit_test(times_of_day_survive_a_round_trip),
        cmocka_unit_test(times_of_day_honour_zones_and_the_calendar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
