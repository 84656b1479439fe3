/* The Counters view, on a shop that sells ten items a second. */
#include "tests/screen/rig.h"

#include "base/clock.h"
#include "snapshot/counter_stats.h"

static struct counter_series total(uint32_t id, const char *tags, double rate, int reports)
{
    struct counter_series series = series_empty(COUNTER_TOTAL, id, tags);
    series.value = rate * reports;
    series.last_rate = rate;
    series.measured_ns = reports * NS_PER_S;
    return series;
}

/* The next second, by the end of which the target has made this many reports. */
static void show_shop(struct rig *rig, int reports)
{
    struct snapshot *snapshot = snapshot_create();
    snapshot->elapsed_ns = (rig->latest ? rig->latest->elapsed_ns : 0) + NS_PER_S;
    struct counter_series *by = arena_new(snapshot->arena, struct counter_series, 2);
    by[0] = total(2, "kind=book", 7, reports);
    by[1] = total(3, "kind=pen,ink.color=blue", 3, reports);
    struct counter *counters = arena_new(snapshot->arena, struct counter, 2);
    counters[0] = (struct counter){
        "Shop:sold",  COUNTER_TOTAL, "items", "What was paid for", total(1, "", 10, reports),
        .by = {by, 2}};
    counters[1] = (struct counter){"Shop:temperature", COUNTER_GAUGE, "Cel", "",
                                   .all = series_empty(COUNTER_GAUGE, 4, "")};
    counters[1].all.value = -18.5;
    snapshot->counters.items = counters;
    snapshot->counters.count = 2;
    history_extend(snapshot, rig->latest);
    rig_show(rig, snapshot);
}

static void counters_show_value_rate_tags_and_history(void **state)
{
    (void)state;
    struct rig rig = rig_live(0);
    for (int reports = 1; reports <= 5; reports++)
        show_shop(&rig, reports);
    assert_shows(&rig, "8 Counters");
    assert_shows(&rig, "sold +50 +items +10 .*▆▆▆▆▆");
    assert_shows(&rig, "kind=book +35 +7 ");
    assert_shows(&rig, "  pen blue +15 +3 ");
    assert_shows(&rig, "temperature +-18.5 +Cel");
    assert_shows(&rig, "Rate . items per second");
    assert_shows(&rig, "What was paid for");

    rig_type(&rig, "r");
    show_shop(&rig, 6);
    assert_shows(&rig, "sold +10 +items +10 ");
    rig_type(&rig, "\n");
    assert_shows(&rig, "10 items since reset");
    rig_finish(&rig);
}

static void a_rate_holds_when_an_interval_has_no_report_or_two(void **state)
{
    (void)state;
    struct rig rig = rig_live(0);
    show_shop(&rig, 1);
    show_shop(&rig, 1);
    assert_shows(&rig, "sold +10 +items +10 ");
    show_shop(&rig, 3);
    assert_shows(&rig, "sold +30 +items +10 ");
    rig_finish(&rig);
}

static void the_tab_shows_only_with_counters_or_when_asked_for(void **state)
{
    (void)state;
    struct rig rig = rig_live(1);
    rig.width = 120;
    assert_hides(&rig, "Counters");
    rig_type(&rig, "8");
    assert_shows(&rig, "No counters are read");
    rig_finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_show_value_rate_tags_and_history),
        cmocka_unit_test(a_rate_holds_when_an_interval_has_no_report_or_two),
        cmocka_unit_test(the_tab_shows_only_with_counters_or_when_asked_for),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
