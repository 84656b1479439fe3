#include "cli/rules/fields.h"
#include "cli/rules/method_names.h"
#include "cli/rules/present.h"
#include "cli/rules/preset.h"
#include "cli/rules/spans.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

static char *written(const struct profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_true(preset_write(stream, profile, NULL));
    fclose(stream);
    return text;
}

static char *rewritten(const char *text)
{
    struct preset preset;
    struct error error = {0};
    if (!preset_parse(&preset, text, "x.ini", &error))
        fail_msg("%s", error.message);
    char *result = written(&preset.profile);
    preset_finish(&preset);
    return result;
}

static void assert_reads_alike(const char *a, const char *b)
{
    char *first = rewritten(a);
    char *second = rewritten(b);
    assert_string_equal(first, second);
    free(first);
    free(second);
}

static void fields_take_arguments_in_turn(void **state)
{
    (void)state;
    struct arena *arena = arena_create();
    struct probe_rule rule = {0};
    assert_true(fields_parse(&rule,
                             "fd:i32, return:i64, _, key:gostr64, data:STR(size), size:u16, "
                             "name:str@arg1->8->-0x10, why:gostr@return1, type:cxxtype@argv->8",
                             arena, NULL));
    const struct field_spec expected[] = {
        {"fd", 0, VALUE_SIGNED, 4, .length_argument = -1},
        {"return", FIELD_RESULT, VALUE_SIGNED, 8, .length_argument = -1},
        {"key", 2, VALUE_TEXT, 64, .length_argument = 3},
        {"data", 4, VALUE_TEXT, 256, .length_argument = 5},
        {"size", 5, VALUE_UNSIGNED, 2, .length_argument = -1},
        {"name", 1, VALUE_TEXT, 256, 2, {8, -16}, .length_argument = -1},
        {"why", FIELD_RESULT, VALUE_TEXT, 256, .length_argument = 2, .result = 1},
        {"type", FIELD_VARIABLE, VALUE_TEXT, 256, 1, {8}, -1, .is_type_name = true, "argv"},
    };
    for (int pass = 0; pass < 2; pass++) {
        assert_int_equal(rule.fields.count, COUNT_OF(expected));
        for (size_t i = 0; i < COUNT_OF(expected); i++) {
            const struct field_spec *field = &rule.fields.items[i];
            assert_string_equal(field->name, expected[i].name);
            assert_int_equal(field->argument, expected[i].argument);
            assert_int_equal(field->kind, expected[i].kind);
            assert_int_equal(field->size, expected[i].size);
            assert_int_equal(field->length_argument, expected[i].length_argument);
            assert_int_equal(field->result, expected[i].result);
            assert_int_equal(field->is_type_name, expected[i].is_type_name);
            assert_string_equal(field->variable, expected[i].variable);
            assert_int_equal(field->hop_count, expected[i].hop_count);
            assert_memory_equal(field->hops, expected[i].hops, sizeof field->hops);
        }
        assert_true(fields_parse(&rule, fields_describe(&rule, arena), arena, NULL));
    }
    arena_release(arena);
}

static void bad_fields_name_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a,,b", "expected a path"},
        {"order.", "expected a name"},
        {"items[n]", "constant number"},
        {"*p", "write p[0]"},
        {"fd:int", "unknown type 'int'"},
        {"s:string", "unknown type 'string'"},
        {"a:i8,a:i8", "already taken"},
        {"a b:i8", "letters, digits"},
        {"s:str9999", "1 to 2048 bytes"},
        {"s:str2000,t:str", "2048 bytes together"},
        {"s:str(n)", "no integer argument"},
        {"a:i8->1->2->3", "at most 2 pointers"},
        {"a:i8@arg12", "@arg0 to @arg11"},
        {"_,_", "names no field"},
        {"a:i8,b:i8,c:i8,d:i8,e:i8,f:i8,g:i8,h:i8,i:i8", "at most 8 fields"},
    };
    struct arena *arena = arena_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        assert_false(fields_parse(&(struct probe_rule){0}, cases[i][0], arena, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_contains(error.message, cases[i][1]);
    }
    arena_release(arena);
}

static void spans_keep_names_with_separators_whole(void **state)
{
    (void)state;
    struct arena *arena = arena_create();
    struct span_rule span = {0};
    assert_true(span_parse_cancel(&span, "usdt:db:abort%optional", arena, NULL));
    assert_true(span_parse_points(&span, "main.F[...]|operator<<..libc:operator\\|%return%fallback",
                                  arena, NULL));
    const struct span_point expected[] = {
        {0, "main.F[...]", false, false, false},
        {0, "operator<<", false, false, false},
        {1, "libc:operator\\|", true, false, true},
        {SPAN_CANCEL, "usdt:db:abort", false, true, false},
    };
    assert_int_equal(span.points.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(span.points.items[i].index, expected[i].index);
        assert_string_equal(span.points.items[i].probe, expected[i].probe);
        assert_int_equal(span.points.items[i].on_return, expected[i].on_return);
        assert_int_equal(span.points.items[i].fallback, expected[i].fallback);
        assert_int_equal(span.points.items[i].optional, expected[i].optional);
    }
    assert_false(span_parse_points(&span, "alone", arena, NULL));
    assert_false(span_parse_points(&span, "a..", arena, NULL));
    assert_false(span_parse_points(&span, "a..usdt:p:n%return", arena, NULL));
    arena_release(arena);
}

static void presets_read_alike_however_saved(void **state)
{
    (void)state;
    static const char plain[] = "[preset]\nmax-overhead = 5\n[probes]\nprobe = Get\n"
                                "probe = db::map<int, long>::operator[]\nfields = fd:i32\n"
                                "limit = p99>5ms\n[span Job]\npoints = a..b%return\n";
    static const char *const variants[] = {
        "\xef\xbb\xbf[preset]\r\nmax-overhead = 5\r\n[probes]\r\nprobe = Get\r\n"
        "probe = db::map<int, long>::operator[]\r\nfields = fd:i32\r\nlimit = p99>5ms\r\n"
        "[span Job]\r\npoints = a..b%return",

        "MAX_OVERHEAD: 5%\r[ PROBES hot path ]\r\tLimit=P99 > 5 ms\r  FIELDS = fd : I32,\r"
        "  Probes = Get, db::map<int, long>::operator[],\r\r[Span: Job]\rPoints = a .. b%RETURN\r",

        "# ours\n[preset] ; general\nmax overhead\u00a0=\u00a05 # percent\n[probe]\n"
        "probe = \u201cGet\u201d\nprobe = 'db::map<int, long>::operator[]' ; hot\n"
        "fields = \"fd:i32\"\nlimit = p99>5000us\n[span \"Job\"]\npoints = a..b%return\n\n\n",
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        assert_reads_alike(plain, variants[i]);
}

static void presets_keep_long_names(void **state)
{
    (void)state;
    char name[5000];
    memset(name, 'n', sizeof name - 1);
    name[sizeof name - 1] = '\0';
    char *text = xprintf("[span %s]\npoints = a..b\n[probes]\nprobe = %s\nwhat", name, name);
    struct preset preset;
    struct error error = {0};
    assert_false(preset_parse(&preset, text, "x.ini", &error));
    assert_contains(error.message, "x.ini:5: ");
    preset_finish(&preset);

    *strrchr(text, '\n') = '\0';
    assert_true(preset_parse(&preset, text, "x.ini", NULL));
    assert_string_equal(preset.profile.selection.probes.items[0].probe, name);
    assert_string_equal(preset.profile.selection.spans.items[0].name, name);
    preset_finish(&preset);
    free(text);
}

static void bad_presets_name_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "x.ini:1: the preset ends without"},
        {"[probes]\ngetCommand\n", "x.ini:2: expected KEY = VALUE"},
        {"[probes]\ndb::get\n", "x.ini:2: expected KEY = VALUE"},
        {"[probes\nprobe = a\n", "x.ini:1: the section heading"},
        {"\n[functions]\n", "x.ini:2: unknown section"},
        {"[probes]\nprboe = a\n", "x.ini:2: unknown key 'prboe'; did you mean 'probe'?"},
        {"probe = a\n", "x.ini:1: 'probe' belongs in a [probes] section"},
        {"[probes]\nprobe =\n", "x.ini:2: probe: the value is missing"},
        {"[probes]\nprobe = a\nstuck = 1s\nstuck = 2s\n", "x.ini:4: this section already has"},
        {"[probes]\nprobe = a\nstuck = soon\n", "x.ini:3: stuck: "},
        {"[probes]\nby = fd\nprobe = usdt:a:b\n", "x.ini:2: no field is called 'fd'"},
        {"[probes]\nstuck = 1s\n[probes]\nprobe = a\n", "x.ini:1: this section has no"},
        {"[span a]\ncancel = b\n", "x.ini:1: this span has no"},
        {"[span a]\npoints = a..b\n[span a]\n", "x.ini:3: there already is a span"},
        {"[preset]\nOn_Stuck = reboot\n", "x.ini:2: 'on-stuck' belongs on the command line"},
        {"output = a.json\n", "cannot run a command, write a file"},
        {"returns = trampoline\n", "only --returns"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct preset preset;
        struct error error = {0};
        assert_false(preset_parse(&preset, cases[i][0], "x.ini", &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_contains(error.message, cases[i][1]);
        preset_finish(&preset);
    }
}

static void shipped_presets_survive_saving(void **state)
{
    (void)state;
    assert_non_null(shipped_presets[0].name);
    for (const struct shipped_preset *shipped = shipped_presets; shipped->name; shipped++) {
        char *saved = rewritten(shipped->text);
        assert_reads_alike(shipped->text, saved);
        free(saved);
    }
}

static void filters_leave_events_out(void **state)
{
    (void)state;
    struct preset preset;
    assert_true(
        preset_parse(&preset,
                     "[probes]\nprobe = usdt:a:grave, work\nlevel = error\nkeywords = disk\n"
                     "[probes]\nprobe = usdt:a:plain\nkeywords = net, disk\n",
                     "x.ini", NULL));
    const struct {
        struct event_filter filter;
        bool left_out[3];
    } cases[] = {
        {{.level = "warning"}, {false, false, true}},
        {{.level = "info"}, {false, false, false}},
        {{.keywords = {(const char *const[]){"NET"}, 1}}, {true, false, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile profile;
        profile_init(&profile);
        profile_merge(&profile, &preset.profile, &cases[i].filter);
        for (size_t rule = 0; rule < 3; rule++)
            assert_int_equal(profile.selection.probes.items[rule].implied, cases[i].left_out[rule]);
        profile_finish(&profile);
    }
    preset_finish(&preset);
}

static void saved_selection_follows_the_rows(void **state)
{
    (void)state;
    const struct row rows[] = {
        {.name = "get_a", .symbol = "get_a", .module = "app"},
        {.name = "get_b", .symbol = "get_b", .module = "app", .state = ROW_REMOVED},
        {.name = "put_a", .symbol = "put_a", .module = "app"},
        {.name = "operator*\nstuck = 1s", .symbol = "_Zml", .module = "libx.so"},
    };
    const struct snapshot snapshot = {.functions = {rows, COUNT_OF(rows)}};
    struct preset preset;
    assert_true(preset_parse(&preset, "[probes]\nprobe = get_*, put_*\ncategory = c\n", "x", NULL));
    struct profile present;
    profile_init_present(&present, &preset.profile, &snapshot, &(struct edited_rows){0});
    char *text = written(&present);
    assert_contains(text, "[probes]\nprobe = app:get_a\nprobe = put_*\ncategory = c\n\n"
                          "[probes]\nprobe = libx.so:operator\\*\\nstuck = 1s\n");
    free(text);
    profile_finish(&present);
    preset_finish(&preset);
}

/* A limit applies to the rows that its PROBE has made, however that was spelled. */
static void probes_name_the_rows_of_methods(void **state)
{
    (void)state;
    static const struct {
        const char *pattern, *name, *symbol;
        bool fits;
    } cases[] = {
        {"A.B.Total", "A.B.get_Total", "A.B.get_Total()", true},
        {"A.B.B", "A.B..ctor(int)", "A.B..ctor(int)", true},
        {"F(int,string)", "A.B.F(int, string)", "A.B.F(int, string)", true},
        {"A.B.F(out int n\\, string s)", "A.B.F", "A.B.F(out int, string)", true},
        {"A.B.F.lambda#2", "A.B.F.lambda#2(int n)", "A.B.F.lambda(int)", true},
        {"A.B<K, V>.F", "A.B<K,V>.F()", "A.B.F()", true},
        {"A.B.F<T>", "A.B.F", "A.B.F(T)", true},
        {"A.B.F.lambda#2", "A.B.F.lambda#1(int n)", "A.B.F.lambda(int)", false},
        {"A.B<T>.F", "A.B<K,V>.F()", "A.B.F()", false},
        {"F(int n)", "A.B.F(int, string)", "A.B.F(int, string)", false},
        {"F(int)", "A.B.F(int[])", "A.B.F(int[])", false},
        {"F", "main.F", "main.F", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct row row = {.name = cases[i].name, .symbol = cases[i].symbol};
        if (pattern_names_method(cases[i].pattern, &row) != cases[i].fits)
            fail_msg("%s and %s", cases[i].pattern, row.name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_take_arguments_in_turn),
        cmocka_unit_test(bad_fields_name_the_cause),
        cmocka_unit_test(spans_keep_names_with_separators_whole),
        cmocka_unit_test(presets_read_alike_however_saved),
        cmocka_unit_test(presets_keep_long_names),
        cmocka_unit_test(bad_presets_name_line_and_cause),
        cmocka_unit_test(shipped_presets_survive_saving),
        cmocka_unit_test(filters_leave_events_out),
        cmocka_unit_test(saved_selection_follows_the_rows),
        cmocka_unit_test(probes_name_the_rows_of_methods),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
