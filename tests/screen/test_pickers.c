#include "tests/screen/rig.h"

#include "tui/model/search.h"
#include "tui/views/views.h"

#include <stdio.h>
#include <string.h>

static const char *const names[] = {
    "main",   "gather_each_token", "widget_draw", "db::Table::get", "getCommand", "get", "strlen",
    "strcmp", "cache:hit",         "str_get_all",
};

static void offer(struct rig *rig, const char *const *entries, size_t count, size_t offers)
{
    struct catalog *catalog = sample_catalog(entries, count);
    function_picker_set(&rig->dashboard->views[VIEW_FUNCTION_PICKER], catalog,
                        &(struct tui_preset_offer){"io", "reads and writes"}, offers);
    arena_release(catalog->arena);
}

static struct rig open_picker(size_t offers)
{
    struct rig rig = rig_live(1);
    rig_type(&rig, "a");
    rig_command(&rig, TUI_WANT_CATALOG);
    offer(&rig, names, COUNT_OF(names), offers);
    return rig;
}

static void assert_finds(struct search *search, const char *query, const char *expected)
{
    char found[256] = "";
    search_run(search, query, 100);
    vec_each(entry, &search->best)
        snprintf(found + strlen(found), sizeof(found) - strlen(found), "%s ", (*entry)->name);
    assert_string_equal(found, expected);
}

static void the_best_match_comes_first(void **state)
{
    (void)state;
    struct catalog *catalog = sample_catalog(names, COUNT_OF(names));
    struct search search = {0};
    search_set_catalog(&search, catalog);
    arena_release(catalog->arena);
    assert_finds(&search, "GET",
                 "get db::Table::get getCommand str_get_all widget_draw gather_each_token ");
    assert_finds(&search, "GETc", "getCommand ");
    assert_finds(&search, "tblget", "db::Table::get ");
    assert_finds(&search, "db:", "db::Table::get ");
    assert_finds(&search, "db::T", "db::Table::get ");
    assert_finds(&search, "libc", "");
    assert_finds(&search, "libc:len", "strlen ");
    assert_finds(&search, "libc:str???", "strlen strcmp ");
    assert_finds(&search, "*get", "db::Table::get get ");
    assert_finds(&search, "usdt:", "cache:hit ");
    assert_finds(&search, "cache:h", "cache:hit ");
    search_finish(&search);
}

static void a_search_reaches_the_last_of_half_a_million(void **state)
{
    (void)state;
    const size_t count = 500000;
    struct arena *arena = arena_create();
    const char **many = arena_new(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        many[i] = i + 1 < count ? "engine::storage::Segment<Key>::merge" : "engine::quirk";
    struct rig rig = open_picker(0);
    offer(&rig, many, count, 0);
    assert_shows(&rig, "500000 in all");
    assert_shows(&rig, "type to narrow");
    rig_type(&rig, "qk\n");
    assert_string_equal(rig_command(&rig, TUI_ADD_PROBES).probes.items[0], "server:engine::quirk");
    rig_finish(&rig);
    arena_release(arena);
}

static void typing_and_marks_outlast_the_ranking(void **state)
{
    (void)state;
    struct rig rig = open_picker(0);
    rig_type(&rig, "strl \x15getC \x15str");
    offer(&rig, (const char *const[]){"strcmp", "getCommand", "strlen"}, 3, 0);
    assert_shows(&rig, "> str");
    assert_shows(&rig, "●.strlen");
    rig_type(&rig, "\n");
    struct tui_command command = rig_command(&rig, TUI_ADD_PROBES);
    assert_int_equal(command.probes.count, 2);
    assert_string_equal(command.probes.items[0], "libc.so.6:strlen");
    assert_string_equal(command.probes.items[1], "server:getCommand");
    assert_shows(&rig, "FUNCTION .* CALLS");
    rig_finish(&rig);
}

static void enter_takes_the_highlighted_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n", "server:main"},
        {"libc:str*\n", "libc:str*"},
        {"server:0x4a10\n", "server:0x4a10"},
        {"hit\n", "usdt:cache:hit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig = open_picker(1);
        rig_type(&rig, cases[i][0]);
        struct tui_command command = rig_command(&rig, TUI_ADD_PROBES);
        assert_int_equal(command.probes.count, 1);
        assert_string_equal(command.probes.items[0], cases[i][1]);
        rig_finish(&rig);
    }
}

static void an_offered_preset_can_be_chosen(void **state)
{
    (void)state;
    struct rig rig = open_picker(1);
    rig_key(&rig, INPUT_HOME);
    rig_type(&rig, "\n");
    assert_string_equal(rig_command(&rig, TUI_ADD_PRESET).preset, "io");
    rig_finish(&rig);
}

static void it_says_what_is_idle_and_what_is_missing(void **state)
{
    (void)state;
    static const char *const notes[] = {
        "server is stripped: functions that it does not export show as addresses. For their names, "
        "install server-dbgsym."};
    struct rig rig = open_picker(0);
    assert_hides(&rig, "Missing here|idle|more process");
    struct catalog *catalog = sample_catalog(names, COUNT_OF(names));
    ((struct catalog_entry *)catalog->entries.items)->is_idle = true;
    catalog->other_processes = 4;
    catalog->blind_spots.items = notes;
    catalog->blind_spots.count = COUNT_OF(notes);
    function_picker_set(&rig.dashboard->views[VIEW_FUNCTION_PICKER], catalog, NULL, 0);
    arena_release(catalog->arena);
    assert_shows(&rig, "server 4182 and 4 more processes");
    assert_shows(&rig, "main idle ");
    assert_shows(&rig, "idle: its time includes waiting for work");
    assert_shows(&rig, "Missing here.*\n. server is stripped.*\n.*install server-dbgsym\\. .*\n╰");
    rig.height = 12;
    assert_shows(&rig, "main idle ");
    rig_finish(&rig);
}

static void a_self_time_with_callees_in_it_is_marked(void **state)
{
    (void)state;
    struct rig rig = rig_live(10);
    rig.width = 180;
    rig.height = 40;
    assert_hides(&rig, "\\+[0-9]");
    struct snapshot *next = sample_next(rig.latest, NULL);
    ((struct row *)snapshot_row(next, SAMPLE_REQUEST))->has_unprobed_callees = true;
    ((struct row *)snapshot_row(next, SAMPLE_MALLOC))->has_unprobed_callees = true;
    rig_show(&rig, next);
    rig_type(&rig, "t");
    assert_shows(&rig, "handle_request .*s +\\+[0-9.]+m?s +[0-9.]+%");
    assert_shows(&rig, "server \\(5\\) .* \\+[0-9]");
    assert_shows(&rig, "malloc .* ≥\\+[0-9]");
    assert_hides(&rig, "Table::get .*\\+[0-9]");
    rig_type(&rig, "4");
    rig.width = 80;
    assert_shows(&rig, "handle_request .*s +\\+[0-9.]+s ");
    assert_shows(&rig, "\\+ includes unprobed callees");
    assert_hides(&rig, "Table::get .*\\+[0-9]");
    rig_finish(&rig);
}

static void a_process_is_found_by_name_pid_or_command(void **state)
{
    (void)state;
    static const char *const ways[] = {"pgres\n", "977\n", "/srv\n", "\033\033\x0e\n"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct rig rig = rig_live(0);
        view_show(&rig.dashboard->scene, VIEW_PROCESS_PICKER);
        rig_command(&rig, TUI_WANT_PROCESSES);
        struct process_list *list = sample_processes("server");
        process_picker_set(&rig.dashboard->views[VIEW_PROCESS_PICKER], list);
        arena_release(list->arena);
        rig_type(&rig, ways[i]);
        assert_int_equal(rig_command(&rig, TUI_CHOOSE_PROCESS).pid, 977);
        rig_finish(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_match_comes_first),
        cmocka_unit_test(a_search_reaches_the_last_of_half_a_million),
        cmocka_unit_test(typing_and_marks_outlast_the_ranking),
        cmocka_unit_test(enter_takes_the_highlighted_line),
        cmocka_unit_test(an_offered_preset_can_be_chosen),
        cmocka_unit_test(it_says_what_is_idle_and_what_is_missing),
        cmocka_unit_test(a_self_time_with_callees_in_it_is_marked),
        cmocka_unit_test(a_process_is_found_by_name_pid_or_command),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
