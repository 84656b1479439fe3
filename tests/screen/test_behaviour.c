/* What keys, clicks and new snapshots do to the dashboard. */
#include "tests/screen/rig.h"

#include "base/clock.h"
#include "tui/views/views.h"

#include <string.h>

static int set_up(void **state)
{
    struct rig *rig = xcalloc(1, sizeof(*rig));
    *rig = rig_live(10);
    rig->width = 100;
    rig->height = 40;
    *state = rig;
    return 0;
}

static int tear_down(void **state)
{
    rig_finish(*state);
    free(*state);
    return 0;
}

/* The next snapshot, in which this row has made `calls` more calls of `each_ns` than it would. */
static struct snapshot *next_with_calls(struct rig *rig, uint32_t id, int64_t calls,
                                        int64_t each_ns)
{
    struct snapshot *next = sample_next(rig->latest, NULL);
    struct row *row = (struct row *)snapshot_row(next, id);
    struct bucket bucket = {each_ns, each_ns + 1, calls};
    struct figures more = {calls,
                           calls,
                           .total_ns = calls * each_ns,
                           .min_ns = each_ns,
                           .max_ns = each_ns,
                           .histogram = {&bucket, 1}};
    row->figures = figures_add(next->arena, &row->figures, &more);
    return next;
}

static void the_selection_follows_its_function(void **state)
{
    struct rig *rig = *state;
    rig_click(rig, "db::Table::get");
    rig_show(rig, next_with_calls(rig, SAMPLE_UNCALLED, 10, 90 * NS_PER_MS));
    assert_shows(rig, "server .*\n.*shutdown");
    assert_shows(rig, "▸.*db::Table::get");
    rig_type(rig, ">I<<C");
    assert_shows(rig, "▸.*db::Table::get");
    rig_type(rig, "4");
    assert_shows(rig, "▸.*db::Table::get");
}

static void the_cursor_rests_on_the_busiest_until_it_is_moved(void **state)
{
    struct rig *rig = *state;
    rig_show(rig, next_with_calls(rig, SAMPLE_UNCALLED, 10, 90 * NS_PER_MS));
    assert_shows(rig, "▸.*shutdown");
}

static void the_list_scrolls_back_when_the_selection_returns(void **state)
{
    struct rig *rig = *state;
    rig->height = 10;
    rig_type(rig, "Cj");
    struct snapshot *idle = sample_next(rig->latest, NULL);
    ((struct row *)idle->spans.items)->figures = rig->latest->spans.items->figures;
    arena_keep(idle->arena, rig->latest->arena);
    rig_show(rig, idle);
    assert_shows(rig, "▸. query");
    assert_hides(rig, "handle_request");
    rig_tick(rig, 1);
    assert_shows(rig, "handle_request.*\n.*▸. query");
}

static void a_stuck_function_comes_to_the_top(void **state)
{
    struct rig *rig = *state;
    assert_hides(rig, "STUCK");
    rig_tick(rig, SAMPLE_STUCK_AFTER_S);
    assert_shows(rig, "!.*server .*\n.!▸ +wal_sync STUCK");
    rig_type(rig, "\n");
    assert_shows(rig, "Stuck +a call has been open for 4.20s");
}

static void the_header_counts_losses_and_the_help_explains_them(void **state)
{
    struct rig *rig = *state;
    assert_shows(rig, "lost 3 stacks");
    struct snapshot *next = sample_next(rig->latest, NULL);
    next->lost[LOST_DEEP_CALLS] = 40;
    rig_show(rig, next);
    assert_shows(rig, "lost 43 \\(\\?\\)");
    rig_type(rig, "?");
    assert_shows(rig, "40 +calls untimed: nested too deeply");
}

static void figures_are_of_the_interval_or_totals(void **state)
{
    struct rig *rig = *state;
    rig_show(rig, next_with_calls(rig, SAMPLE_UNCALLED, 22, NS_PER_MS));
    assert_shows(rig, "shutdown +22 +22.0 +1.00ms +1.00ms +1.00ms +1.00ms +2.2%");
    rig_tick(rig, 11);
    assert_shows(rig, "shutdown +22 +0 +- +- +- +- +0%");
    rig_type(rig, "t");
    assert_shows(rig, "shutdown +22 +1.0 +1.00ms +1.00ms +1.00ms +1.00ms +0.1%");
    rig_type(rig, "n");
    assert_shows(rig, "malloc sampled +[^ ]+ +~[^ ]+ +≈0ns");
}

static void a_snapshot_between_ticks_does_not_shorten_the_interval(void **state)
{
    struct rig *rig = *state;
    struct snapshot *between = sample_next(rig->latest, NULL);
    dashboard_set_snapshot(rig->dashboard, between, false);
    snapshot_release(between);
    assert_shows(rig, "last 2s");
}

static void a_category_adds_up_its_rows_and_folds(void **state)
{
    struct rig *rig = *state;
    int64_t calls = snapshot_row(rig->latest, SAMPLE_READ)->figures.calls +
                    snapshot_row(rig->latest, SAMPLE_MALLOC)->figures.calls;
    char *line = xprintf("libc.so.6 \\(2\\) +≥%s +~", units_count(calls).text);
    assert_shows(rig, line);
    rig_click(rig, "libc.so.6 (2)");
    rig_type(rig, " ");
    assert_hides(rig, "malloc");
    assert_shows(rig, line);
    rig_key(rig, INPUT_RIGHT);
    assert_shows(rig, "malloc");
    free(line);
}

static void pause_holds_the_screen_and_saves_what_it_shows(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "p");
    char *before = xstrdup(rig_screen(rig));
    rig_tick(rig, 3);
    assert_string_equal(rig_screen(rig), before);
    free(before);
    rig_type(rig, "s");
    assert_int_equal(rig_command(rig, TUI_SAVE).snapshot->elapsed_ns, 10 * NS_PER_S);
    rig_type(rig, "ps");
    assert_shows(rig, "00:00:13");
    assert_null(rig_command(rig, TUI_SAVE).snapshot);
}

static void reset_moves_the_baseline_of_every_view(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "r");
    rig_command(rig, TUI_RESET);
    assert_shows(rig, "handle_request +0 ");
    rig_type(rig, "2");
    assert_shows(rig, "No call has returned");
    rig_tick(rig, 2);
    assert_shows(rig, "10:00:11.250");
    assert_hides(rig, "10:00:00.250");
    rig_type(rig, "6");
    assert_shows(rig, "cache:hit +debug +1800 ");
}

static void reset_counts_from_the_snapshot_that_answers_it(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "r6");
    struct snapshot *answer = sample_next(rig->latest, NULL);
    dashboard_set_snapshot(rig->dashboard, answer, false);
    snapshot_release(answer);
    rig_tick(rig, 2);
    assert_shows(rig, "cache:hit +debug +900 ");
}

static void the_filter_takes_keys_until_enter_and_esc_clears_it(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "/REQ");
    assert_hides(rig, "wal_sync");
    assert_shows(rig, "▸.*handle_request");
    rig_type(rig, "\x7f\x7f\x7fw*c\n");
    assert_shows(rig, "▸.*wal_sync");
    rig_type(rig, "/q\n");
    assert_shows(rig, "Nothing matches");
    rig_type(rig, "\033\033\033");
    assert_shows(rig, "shutdown");
    assert_false(dashboard_next_command(rig->dashboard, &(struct tui_command){0}));
}

static void titles_tabs_and_the_footer_can_be_clicked(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "C");
    rig_click(rig, "CALLS");
    assert_shows(rig, "CALLS▼.*\n.*malloc");
    rig_click(rig, "CALLS");
    assert_shows(rig, "CALLS▲.*\n.*shutdown");
    rig_key(rig, INPUT_F6);
    rig_type(rig, "g\n");
    assert_shows(rig, "FUNCTION▲.*\n.*db::Table::get");
    rig_click(rig, "wal_sync");
    rig_click(rig, "wal_sync");
    assert_shows(rig, "Where +server at 0x4300");
    rig_click(rig, "5 Threads");
    rig_click(rig, "q Quit");
    assert_shows(rig, "THREAD ");
    rig_command(rig, TUI_QUIT);
}

static void an_exited_target_shows_totals_and_cannot_be_probed(void **state)
{
    struct rig *rig = *state;
    struct snapshot *last = sample_next(rig->latest, NULL);
    last->target.exited = true;
    rig_show(rig, last);
    assert_shows(rig, " exited ");
    assert_shows(rig, "Functions . totals");
    rig_type(rig, "x");
    assert_shows(rig, "has exited");
    rig_type(rig, "s");
    rig_command(rig, TUI_SAVE);
}

static void a_file_shows_its_last_interval_as_it_was_live(void **state)
{
    struct rig *live = *state, file = rig_create((struct tui_options){0}, NULL, 10);
    live->width = file.width;
    rig_type(live, "/get\n");
    rig_type(&file, "/get\nt");
    const char *row = strstr(rig_screen(live), "▸");
    assert_memory_equal(strstr(rig_screen(&file), "▸"), row, strcspn(row, "\n"));
    rig_finish(&file);
}

static void drilling_down_opens_the_tree_afresh(void **state)
{
    struct rig *rig = *state;
    struct snapshot *fewer = sample_next(rig->latest, NULL);
    fewer->functions.count--;
    rig_show(rig, fewer);
    rig_click(rig, "wal_sync");
    rig_type(rig, "d");
    assert_int_equal(rig_command(rig, TUI_ADD_CALLEES).row_id, SAMPLE_SYNC);
    rig_tick(rig, 1);
    assert_shows(rig, "since drilling down");
    assert_shows(rig, "▸.*wal_sync +0 ");
    rig_type(rig, "t");
    assert_shows(rig, "▸.*wal_sync +[1-9]");
    rig_type(rig, "x");
    assert_int_equal(rig_command(rig, TUI_REMOVE).row_id, SAMPLE_SYNC);
}

static void a_caller_can_be_probed(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "/request\nc\n");
    assert_string_equal(rig_command(rig, TUI_ADD_PROBES).probes.items[0], "server:serve");
}

static void events_filter_by_level_and_keyword(void **state)
{
    struct rig *rig = *state;
    rig_type(rig, "6vv");
    assert_hides(rig, "cache:hit");
    assert_shows(rig, "cache:miss .* 10.0%");
    rig_type(rig, "vv/disk\n");
    assert_hides(rig, "cache:hit");
    assert_shows(rig, "why=expired .* 75.0%");
}

static void the_heat_map_reads_out_the_cell_under_its_cursor(void **state)
{
    struct rig *rig = *state;
    struct snapshot *next = next_with_calls(rig, SAMPLE_UNCALLED, 7, 1100);
    history_extend(next, rig->latest);
    rig_show(rig, next);
    rig_tick(rig, 2);
    rig_type(rig, "/shutdown\n7");
    rig_key(rig, INPUT_LEFT);
    rig_key(rig, INPUT_LEFT);
    for (int i = 0; i < 12 && !rig_shows(rig, "7 calls took"); i++)
        rig_key(rig, INPUT_UP);
    rig_tick(rig, 3);
    assert_shows(rig, "7 calls took 1.02µs to 1.54µs in the 1s from 10:00:10");
    rig_type(rig, "g");
    assert_shows(rig, "fork backup and 2 more");
}

static void a_comparison_is_laid_over_the_histogram(void **state)
{
    struct rig *rig = *state;
    model_set_comparison(&rig->dashboard->scene.model, rig->latest, "/tmp/old.json");
    rig_type(rig, "\n");
    assert_shows(rig, "○○");
    assert_shows(rig, "○ old.json: p50 5[0-9.]+µs");
}

static void no_key_has_two_meanings_in_one_view(void **state)
{
    (void)state;
    size_t count = 0;
    const struct binding *bindings = keys_table(&count);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++)
        for (enum view_id view = 0; view < VIEW_COUNT; view++)
            for (size_t i = 0; i < COUNT_OF(binding->keys) && binding->keys[i]; i++)
                if (binding_holds_in(binding, view))
                    assert_ptr_equal(keys_find(view, binding->keys[i]), binding);
}

static void the_net_average_is_of_the_same_calls_as_the_average(void **state)
{
    struct rig *rig = *state;
    rig_click(rig, "shutdown");
    const int64_t each_ns[] = {90 * NS_PER_MS, 5000}, nested_ns[] = {NS_PER_MS, NS_PER_MS + 10000};
    for (size_t i = 0; i < COUNT_OF(each_ns); i++) {
        struct snapshot *next = next_with_calls(rig, SAMPLE_UNCALLED, 10, each_ns[i]);
        struct row *row = (struct row *)snapshot_row(next, SAMPLE_UNCALLED);
        row->floor_ns = 300;
        row->nested_ns = nested_ns[i];
        rig_show(rig, next);
    }
    rig_type(rig, "\n");
    assert_shows(rig, "avg 5.00µs");
    assert_shows(rig, "net average 3.70µs");
    rig_type(rig, "n");
    assert_shows(rig, "avg 3.70µs");
    assert_shows(rig, "net average 3.70µs");
}

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_selection_follows_its_function),
        RIG_TEST(the_cursor_rests_on_the_busiest_until_it_is_moved),
        RIG_TEST(the_list_scrolls_back_when_the_selection_returns),
        RIG_TEST(a_stuck_function_comes_to_the_top),
        RIG_TEST(the_header_counts_losses_and_the_help_explains_them),
        RIG_TEST(figures_are_of_the_interval_or_totals),
        RIG_TEST(the_net_average_is_of_the_same_calls_as_the_average),
        RIG_TEST(a_snapshot_between_ticks_does_not_shorten_the_interval),
        RIG_TEST(a_category_adds_up_its_rows_and_folds),
        RIG_TEST(pause_holds_the_screen_and_saves_what_it_shows),
        RIG_TEST(reset_moves_the_baseline_of_every_view),
        RIG_TEST(reset_counts_from_the_snapshot_that_answers_it),
        RIG_TEST(the_filter_takes_keys_until_enter_and_esc_clears_it),
        RIG_TEST(titles_tabs_and_the_footer_can_be_clicked),
        RIG_TEST(an_exited_target_shows_totals_and_cannot_be_probed),
        RIG_TEST(a_file_shows_its_last_interval_as_it_was_live),
        RIG_TEST(drilling_down_opens_the_tree_afresh),
        RIG_TEST(a_caller_can_be_probed),
        RIG_TEST(events_filter_by_level_and_keyword),
        RIG_TEST(the_heat_map_reads_out_the_cell_under_its_cursor),
        RIG_TEST(a_comparison_is_laid_over_the_histogram),
        RIG_TEST(no_key_has_two_meanings_in_one_view),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
