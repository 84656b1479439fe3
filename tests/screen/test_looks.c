/* Themes, colours and the shortening of names. */
#include "tests/screen/rig.h"

#include "tui/draw/name.h"
#include "tui/terminal/palette.h"

#include <string.h>

static struct theme parse(const char *text)
{
    struct theme theme;
    struct error error = {0};
    if (!theme_parse(text, "mine.theme", &theme, &error))
        fail_msg("%s", error.message);
    return theme;
}

static void every_form_of_btop_colour_is_read(void **state)
{
    (void)state;
    struct theme theme = parse("# A comment\r\n\r\n"
                               "theme[main_bg]=\"\"\r\n"
                               " Theme[ MAIN_FG ] = \"#cC\" # grey\n"
                               "theme[title]=\"255 0 16\"\n"
                               "theme[meter_bg]=\"not ours\"\n"
                               "theme[download_start]=\"#000090\"\n"
                               "theme[download_mid]=\"\"\n"
                               "theme[download_end]=\"#900000\"");
    assert_int_equal(theme.background, THEME_DEFAULT_COLOR);
    assert_int_equal(theme.inks[INK_TEXT], 0xcccccc);
    assert_int_equal(theme.inks[INK_TITLE], 0xff0010);
    assert_int_equal(theme.inks[style_gradient(INK_RATE, 0)], 0x000090);
    assert_int_equal(theme.inks[INK_RATE + 3], 0x300060);
    assert_int_equal(theme.inks[style_gradient(INK_RATE, 1)], 0x900000);
}

static void a_bad_line_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\r\n\r\ntheme[title]=\"#12345\"", "mine.theme:3: '#12345' is not a colour"},
        {"theme[title]=\"1 2 256\"", "mine.theme:1: '1 2 256' is not a colour"},
        {"theme[title]=\"1 2\"", "mine.theme:1: '1 2' is not a colour"},
        {"#\ntheme[title]=\"#123456", "mine.theme:2: the closing quote is missing"},
        {"title=#123456", "mine.theme:1: expected theme[key]="},
        {"", "mine.theme: not a theme"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        assert_false(theme_parse(cases[i][0], "mine.theme", &(struct theme){0}, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_memory_equal(error.message, cases[i][1], strlen(cases[i][1]));
    }
}

static void cycling_comes_back_to_the_users_own_theme(void **state)
{
    (void)state;
    struct theme own = parse("theme[main_fg]=\"#123456\""), theme = own;
    for (size_t i = 0; i < theme_shipped_count(); i++) {
        theme_cycle(&theme, &own);
        assert_int_not_equal(theme.inks[INK_TEXT], 0x123456);
    }
    theme_cycle(&theme, &own);
    assert_int_equal(theme.inks[INK_TEXT], 0x123456);
}

static void nothing_is_invisible_with_any_number_of_colours(void **state)
{
    (void)state;
    static const int counts[] = {0, 8, 16, 256};
    for (size_t i = 0; i < theme_shipped_count() * COUNT_OF(counts); i++) {
        struct theme theme;
        theme_load_shipped(i / COUNT_OF(counts), &theme);
        int colors = counts[i % COUNT_OF(counts)];
        for (unsigned ink = 0; ink < INK_COUNT; ink++) {
            struct paint plain = palette_paint(&theme, colors, ink);
            struct paint selected = palette_paint(&theme, colors, ink | STYLE_SELECTED);
            assert_true(plain.foreground < colors && plain.background < colors);
            assert_true(plain.foreground != plain.background || plain.foreground == -1);
            assert_true(selected.foreground != selected.background || selected.foreground == -1);
            assert_true(selected.reverse || selected.background != plain.background);
        }
    }
}

static void long_names_keep_what_tells_them_apart(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int width;
        const wchar_t *shown;
    } cases[] = {
        {"a::Map<a::Pair<int, long>>::find", 30, L"a::Map<a::Pair<…>>::find"},
        {"a::Map<a::Pair<int, long>>::find", 20, L"a::Map<…>::find"},
        {"engine::storage::Segment::merge", 16, L"…Segment::merge"},
        {"io::Stream<char>::operator<<", 25, L"io::Stream<…>::operator<<"},
        {"<app::Job<u8> as core::Drop>::drop", 33, L"<app::Job<…> as core::Drop>::drop"},
        {"github.com/acme/shop.(*Cart).Total", 21, L"…shop.(*Cart).Total"},
        {"processMultibulkBufferCommand", 15, L"process…Command"},
        {"日本語の関数の名前", 11, L"日本語…名前"},
        {"bell\a", 10, L"bell\\x07"},
    };
    struct canvas canvas = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        canvas_reset(&canvas, 40, 1, glyphs_get(false));
        struct pen pen = pen_at(&canvas, canvas_area(&canvas), 0);
        pen_name(&pen, INK_TEXT, cases[i].name, cases[i].width);
        wchar_t shown[41] = {0};
        for (int x = 0; x < pen.x; x++)
            if (canvas.cells[x].glyph != L' ' || cases[i].name[0] == '<')
                shown[wcslen(shown)] = canvas.cells[x].glyph;
        if (pen.x > cases[i].width || wcscmp(shown, cases[i].shown) != 0)
            fail_msg("%s became %ls", cases[i].name, shown);
    }
    canvas_finish(&canvas);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_btop_colour_is_read),
        cmocka_unit_test(a_bad_line_is_named),
        cmocka_unit_test(cycling_comes_back_to_the_users_own_theme),
        cmocka_unit_test(nothing_is_invisible_with_any_number_of_colours),
        cmocka_unit_test(long_names_keep_what_tells_them_apart),
    };
    return cmocka_run_group_tests(tests, rig_prepare, NULL);
}
