/*
 * Whole screens, compared with the files in expected/. After a change to the looks, run this with
 * PERFDASH_UPDATE_SCREENS=1 and read the difference.
 */
#include "tests/screen/rig.h"

#include "base/clock.h"
#include "base/file.h"
#include "tui/views/views.h"

#include <string.h>
#include <wctype.h>

static const struct screen {
    const char *name, *keys;
    int width, height;
    bool ascii, from_file;
} screens[] = {
    {"functions", "", .width = 80, 24},
    {"functions-wide", "jt", .width = 180, 40},
    {"functions-ascii", "", .width = 80, 24, .ascii = true},
    {"functions-file", "Cj", .width = 100, 30, .from_file = true},
    {"functions-narrowed", "5j\n", .width = 80, 24},
    {"detail", "j\n", .width = 80, 24},
    {"detail-wide", "j\n", .width = 150, 36},
    {"callers", "jc", .width = 80, 12},
    {"slowest", "2", .width = 80, 24},
    {"slowest-opened", "2\n", .width = 80, 30},
    {"in-flight", "3j", .width = 80, 24},
    {"tree", "4", .width = 80, 12},
    {"threads", "5", .width = 120, 12},
    {"events", "6", .width = 80, 24},
    {"event-tail", "6\n", .width = 80, 24},
    {"heat-map", "j7", .width = 80, 24},
    {"help", "?", .width = 80, 69},
    {"picker", "a ", .width = 80, 16},
    {"too-small", "", .width = 30, 6},
};

static void offer_catalog(struct rig *rig, const char *name)
{
    const char *names[] = {name, "db::Table::get", "strlen", "cache:hit"};
    struct catalog *catalog = sample_catalog(names, COUNT_OF(names));
    function_picker_set(&rig->dashboard->views[VIEW_FUNCTION_PICKER], catalog,
                        &(struct tui_preset_offer){"io", "reads and writes"}, 1);
    arena_release(catalog->arena);
}

static bool matches_file(const char *name, const char *screen)
{
    char *path = xprintf("tests/screen/expected/%s.txt", name);
    FILE *update = getenv("PERFDASH_UPDATE_SCREENS") ? fopen(path, "we") : NULL;
    if (update) {
        fputs(screen, update);
        fclose(update);
    }
    char *expected = file_read(path, 1 << 20, NULL, NULL);
    bool same = expected && strcmp(expected, screen) == 0;
    if (!same)
        fprintf(stderr, "%s is not this:\n%s", path, screen);
    free(expected);
    free(path);
    return same;
}

static void each_view_looks_as_expected(void **state)
{
    (void)state;
    int differences = 0;
    for (const struct screen *screen = screens; screen < screens + COUNT_OF(screens); screen++) {
        struct rig rig = rig_create(
            (struct tui_options){.ascii = screen->ascii,
                                 .interval_ns = screen->from_file ? 0 : NS_PER_S,
                                 .file_name = screen->from_file ? "/tmp/saved.json" : NULL},
            NULL, 45);
        rig.width = screen->width;
        rig.height = screen->height;
        offer_catalog(&rig, "handle_request");
        rig_type(&rig, screen->keys);
        differences += !matches_file(screen->name, rig_screen(&rig));
        rig_finish(&rig);
    }
    assert_int_equal(differences, 0);
}

static void assert_sound(struct rig *rig, bool ascii)
{
    const struct canvas *canvas = dashboard_draw(rig->dashboard, rig->width, rig->height);
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width;) {
            const struct cell *cell = canvas_cell(canvas, x, y);
            int width = wcwidth(cell->glyph);
            bool whole = width == 1 || (width == 2 && x + 1 < canvas->width && !cell[1].glyph);
            if (!whole || iswcntrl(cell->glyph) || cell->accent == 0x202e ||
                (ascii && (cell->glyph > '~' || cell->accent)) || cell->style >= STYLE_COUNT)
                fail_msg("bad cell at %d,%d:\n%s", x, y, rig_screen(rig));
            x += width;
        }
    }
}

static const char hostile_name[] = "\033]0;x\a\n\xff\xc2\x9b"
                                   "2J\xe2\x80\xae\xe2\x80\xac日本語e\xcc\x81🙂%n<a<b>>::";

static void every_size_and_name_is_drawn_soundly(void **state)
{
    (void)state;
    static const char *const ways[] = {"1j", "1\n", "1c",  "2", "2\n", "3",    "4",
                                       "5",  "6",   "6\n", "7", "?",   "\033a"};
    static const int widths[] = {1, 39, 40, 41, 57, 79, 80, 101, 140, 250};
    static const int heights[] = {1, 7, 8, 9, 12, 19, 24, 70};
    for (int ascii = 0; ascii < 2; ascii++) {
        struct rig rig = rig_create((struct tui_options){.ascii = ascii, .interval_ns = NS_PER_S},
                                    hostile_name, 5);
        offer_catalog(&rig, hostile_name);
        model_set_comparison(&rig.dashboard->scene.model, rig.latest, hostile_name);
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            rig_type(&rig, ways[way]);
            if (ascii)
                scene_say(&rig.dashboard->scene, TUI_ERROR, "%s%s", hostile_name, hostile_name);
            for (size_t i = 0; i < COUNT_OF(widths) * COUNT_OF(heights); i++) {
                rig.width = widths[i % COUNT_OF(widths)];
                rig.height = heights[i / COUNT_OF(widths)];
                assert_sound(&rig, ascii);
            }
        }
        rig_finish(&rig);
    }
}

static void total_calls_and_the_way_out_show_at_every_width(void **state)
{
    (void)state;
    struct rig rig = rig_live(3);
    for (rig.width = 40; rig.width <= 250; rig.width += 3) {
        assert_shows(&rig, "FUNCTION .* CALLS");
        assert_shows(&rig, "\\? Help .*q Quit$");
    }
    rig_finish(&rig);
}

static void random_input_breaks_nothing(void **state)
{
    (void)state;
    size_t count = 0;
    const struct binding *bindings = keys_table(&count);
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct rig rig = rig_create((struct tui_options){.interval_ns = seed == 3 ? 0 : NS_PER_S},
                                    seed % 2 ? hostile_name : NULL, (int)seed);
        offer_catalog(&rig, hostile_name);
        for (uint64_t step = 0; step < 1000; step++) {
            uint64_t dice = hash_number(hash_number(1, seed), step);
            struct input input = {bindings[dice % count].keys[0], (int)(dice >> 16 & 127),
                                  (int)(dice >> 24 & 31)};
            input.key = (dice >> 32) % 8 ? input.key : INPUT_CLICK;
            dashboard_input(rig.dashboard, input);
            rig_tick(&rig, (dice >> 40) % 20 == 0);
            if ((dice >> 48) % 2)
                assert_sound(&rig, false);
            rig.width = 36 + (int)(dice >> 56) / 2;
            rig.height = 7 + (int)(dice >> 50 & 31);
        }
        rig_finish(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_view_looks_as_expected),
        cmocka_unit_test(every_size_and_name_is_drawn_soundly),
        cmocka_unit_test(total_calls_and_the_way_out_show_at_every_width),
        cmocka_unit_test(random_input_breaks_nothing),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
