#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_made(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

static void cleaning_escapes_what_a_terminal_would_obey(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain µs 漢字", "plain µs 漢字"},
        {"\x1b[2J\a\x7f", "\\x1b[2J\\x07\\x7f"},
        {"a\tb\r\n", "a\\tb\\r\\n"},
        {"\xc2\x9b", "\\u009b"},
        {"\xe2\x80\xae.\xe2\x80\xac", "\\u202e.\\u202c"},
        {"\xc0\x9b", "\\xc0\\x9b"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
        {"cut \xe6\xbc", "cut \\xe6\\xbc"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_made(text_clean(cases[i][0], strlen(cases[i][0])), cases[i][1]);
    assert_made(text_valid_utf8("\x1b\n\0\xff", 4), "\x1b\n\\x00\\xff");
}

static void any_bytes_come_out_valid_and_stay_as_they_are(void **state)
{
    (void)state;
    unsigned seed = 1;

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 20000; round++) {
        char bytes[12];
        wchar_t wide[sizeof bytes * 6 + 1] = {0};
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)rand_r(&seed);
        char *clean = text_clean(bytes, sizeof bytes);
        assert_int_not_equal(mbstowcs(wide, clean, COUNT_OF(wide)), (size_t)-1);
        for (const wchar_t *letter = wide; *letter; letter++)
            assert_false(iswcntrl((wint_t)*letter));
        assert_made(text_clean(clean, strlen(clean)), clean);
        free(clean);
    }
}

static void fill_randomly(char *text, size_t size, const char *alphabet, unsigned *seed)
{
    size_t length = (size_t)rand_r(seed) % size;

    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
    text[length] = '\0';
}

static void globs_agree_with_fnmatch(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int round = 0; round < 50000; round++) {
        char pattern[7];
        char text[8];
        fill_randomly(pattern, sizeof pattern, "ab*?", &seed);
        fill_randomly(text, sizeof text, "ab*", &seed);
        if (text_glob(pattern, text) != (fnmatch(pattern, text, 0) == 0))
            fail_msg("'%s' on '%s'", pattern, text);
    }
}

static void globs_take_brackets_and_escapes_literally(void **state)
{
    (void)state;
    assert_true(text_glob("*::operator[]", "Table::operator[]"));
    assert_true(text_glob("main.(\\*T).Get", "main.(*T).Get"));
    assert_false(text_glob("main.(\\*T).Get", "main.(xT).Get"));
    assert_true(text_glob("?s", "µs"));
}

static void a_hostile_glob_ends(void **state)
{
    (void)state;
    char *text = xprintf("%20000s", "");

    assert_false(text_glob("* * * * * * * * * * * * * * * * * * * *x", text));
    free(text);
}

static void each_typing_mistake_is_one_edit(void **state)
{
    (void)state;
    assert_int_equal(text_edit_distance("Report", "rePORT", 0), 0);
    assert_int_equal(text_edit_distance("reprot", "report", 1), 1);
    assert_int_equal(text_edit_distance("repot", "report", 1), 1);
    assert_int_equal(text_edit_distance("reporrt", "report", 1), 1);
    assert_int_equal(text_edit_distance("kitten", "sitting", 3), 3);
    assert_int_equal(text_edit_distance("kitten", "sitting", 2), SIZE_MAX);
    assert_int_equal(text_edit_distance("", "run", 3), 3);

    char *too_long = xprintf("%*s", TEXT_MAX_TYPED_BYTES + 1, "");
    assert_int_equal(text_edit_distance(too_long, too_long, 1), SIZE_MAX);
    free(too_long);
}

static void an_error_keeps_its_cause_under_a_prefix(void **state)
{
    (void)state;
    struct error error = {0};

    assert_false(error_system(&error, ENOENT, "cannot read %s", "a"));
    assert_false(error_prefix(&error, "line %d", 3));
    assert_string_equal(error.message, "line 3: cannot read a: No such file or directory");
    assert_int_equal(error.code, ENOENT);
    assert_int_equal(error.kind, ERROR_FAILED);

    assert_false(error_usage(&error, "%5000s", "long"));
    assert_false(error_prefix(&error, "%5000s", "longer"));
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_int_equal(strlen(error.message), sizeof error.message - 1);
    assert_false(error_fail(NULL, "nobody asks"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_escapes_what_a_terminal_would_obey),
        cmocka_unit_test(any_bytes_come_out_valid_and_stay_as_they_are),
        cmocka_unit_test(globs_agree_with_fnmatch),
        cmocka_unit_test(globs_take_brackets_and_escapes_literally),
        cmocka_unit_test(a_hostile_glob_ends),
        cmocka_unit_test(each_typing_mistake_is_one_edit),
        cmocka_unit_test(an_error_keeps_its_cause_under_a_prefix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
