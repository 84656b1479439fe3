/* How each view marks what sampling has blurred. */
#include "tests/screen/rig.h"

#include "base/clock.h"

/* One more second, in which malloc's unseen calls have no upper bound and one of them is found. */
static void show_a_stall(struct rig *rig)
{
    static const struct bucket bucket = {500 * NS_PER_MS, 508 * NS_PER_MS, 1};
    struct snapshot *next = sample_next(rig->latest, NULL);
    struct row *row = (struct row *)snapshot_row(next, SAMPLE_MALLOC);
    row->unseen.bounded_ns = snapshot_row(rig->latest, SAMPLE_MALLOC)->unseen.bounded_ns;
    row->found = (struct figures){1,
                                  1,
                                  .total_ns = bucket.from_ns,
                                  .min_ns = bucket.from_ns,
                                  .max_ns = bucket.from_ns,
                                  .histogram = {&bucket, 1}};
    struct slow_call *found = (struct slow_call *)row->slowest.items[0];
    found->duration_ns = bucket.from_ns;
    found->at_least = true;
    found->stopped_ns = 200 * NS_PER_MS;
    struct slow_call *inflated =
        (struct slow_call *)snapshot_row(next, SAMPLE_REQUEST)->slowest.items[0];
    inflated->duration_ns = 40 * NS_PER_MS;
    inflated->probe_ns = 10 * NS_PER_MS;
    static const struct open_call open = {1,        SAMPLE_MALLOC,    "malloc",      3 * NS_PER_S,
                                          NS_PER_S, .at_least = true, .thread = "io"};
    next->open_calls.items = &open;
    next->open_calls.count = 1;
    rig_show(rig, next);
}

static int set_up(void **state)
{
    struct rig *rig = xcalloc(1, sizeof(*rig));
    *rig = rig_live(10);
    rig->height = 40;
    show_a_stall(rig);
    *state = rig;
    return 0;
}

static int tear_down(void **state)
{
    rig_finish(*state);
    free(*state);
    return 0;
}

static void a_row_and_its_category_show_bounds(void **state)
{
    assert_shows(*state, "malloc sampled +≥[0-9.]+k +≥[0-9.]+k .* ≥500ms +≥50.0%");
    assert_shows(*state, "libc.so.6 \\(2\\) +≥[0-9.]+k +≥[0-9.]+k .* ≥500ms +≥5[0-9.]+%");
    /* Its members were seen in different shares, so their buckets cannot be added. */
    assert_shows(*state, "libc.so.6 \\(2\\) .*k +~[0-9]+ns +- +- ");
    rig_type(*state, "/malloc\n\n");
    assert_shows(*state, "max ≥500ms");
    assert_shows(*state, "Found +1 long call");
    rig_type(*state, "7");
    assert_shows(*state, "malloc . sampled calls only");
}

static void the_tree_and_threads_take_in_the_found_call(void **state)
{
    rig_type(*state, "4");
    assert_shows(*state, "malloc sampled +≥[0-9.]+M +≥500ms");
    rig_type(*state, "5");
    assert_shows(*state, "worker .* ≥500ms");
}

static void slow_calls_say_what_is_not_their_own_time(void **state)
{
    rig_type(*state, "2");
    assert_shows(*state, "malloc was stopped +≥500ms");
    assert_shows(*state, "Call +at least 500ms");
    assert_shows(*state, "Stopped +for about 200ms");
    rig_type(*state, "j");
    assert_shows(*state, "handle_request probes +≈40.0ms");
    assert_shows(*state, "Probes +added about 10.0ms");
}

static void a_found_open_call_is_at_least_as_old(void **state)
{
    rig_type(*state, "3");
    assert_shows(*state, "malloc +≥3.00s");
    assert_shows(*state, "at least 3.00s: its probes were out");
    assert_shows(*state, "Stopped +for about 1.00s");
}

#define WITH_STALL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STALL(a_row_and_its_category_show_bounds),
        WITH_STALL(the_tree_and_threads_take_in_the_found_call),
        WITH_STALL(slow_calls_say_what_is_not_their_own_time),
        WITH_STALL(a_found_open_call_is_at_least_as_old),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
