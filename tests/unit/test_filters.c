#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/filter.h"
#include "snapshot/heavy_values.h"
#include "snapshot/sql_shape.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static int make_arena(void **state)
{
    *state = arena_create();
    return 0;
}

static int release_arena(void **state)
{
    arena_release(*state);
    return 0;
}

static uint64_t below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % limit;
}

static enum filter_verdict judge(struct arena *arena, const char *text, bool is_open)
{
    static const struct field fields[] = {
        {"n", {VALUE_SIGNED, .number = (uint64_t)-3}},
        {"big", {VALUE_UNSIGNED, .number = UINT64_MAX}},
        {"order.name", {VALUE_TEXT, .text = "acme \"x\""}},
        {"long", {VALUE_TEXT, true, .text = "abc"}},
        {"kind", {VALUE_TEXT, .text = "Big"}},
        {"gone", {.kind = VALUE_UNREADABLE}},
    };
    const struct filter *filter = filter_parse(text, arena, NULL);
    assert_non_null(filter);
    return filter_judge(filter, &(struct fields){fields, COUNT_OF(fields)}, is_open);
}

static void values_are_compared_by_their_kind(void **state)
{
    static const struct {
        const char *text;
        enum filter_verdict verdict;
    } cases[] = {
        {"n == -3 && n < 0 && n >= -3.5 && n", FILTER_PASSES},
        {"big == 0xffffffffffffffff && big > 18446744073709551614", FILTER_PASSES},
        {"big == -1", FILTER_FAILS},
        {"order->name == \"acme \\\"x\\x22\" && order.name ^= 'a'", FILTER_PASSES},
        {"long == \"abc\"", FILTER_FAILS},
        {"long != \"abc\" && long ^= \"abc\"", FILTER_PASSES},
        {"kind == Big && kind == Kind::Big", FILTER_PASSES},
        {"gone != 1", FILTER_UNREADABLE},
        {"!(gone == 1)", FILTER_UNREADABLE},
        {"gone == null && n != null", FILTER_PASSES},
        {"n == -3 && return < 0", FILTER_UNDECIDED},
        {"return < 0 && n == 3", FILTER_FAILS},
        {"n == -3 || return < 0", FILTER_PASSES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (judge(*state, cases[i].text, true) != cases[i].verdict)
            fail_msg("%s", cases[i].text);
}

struct condition {
    const char *text;
    bool holds;
};

static struct condition any_condition(struct arena *arena, uint64_t *seed, int depth)
{
    if (!depth || !below(seed, 5)) {
        bool holds = below(seed, 2);
        return (struct condition){holds ? "n <= -3" : "!n", holds};
    }
    struct condition a = any_condition(arena, seed, depth - 1);
    struct condition b = any_condition(arena, seed, depth - 1);
    struct condition c = any_condition(arena, seed, 0);
    bool negated = below(seed, 2);
    bool and_first = below(seed, 2);
    bool holds = and_first ? (a.holds && b.holds) || c.holds : a.holds || (b.holds && c.holds);
    return (struct condition){arena_printf(arena, "%s(%s %s %s %s %s)", negated ? "!" : "", a.text,
                                           and_first ? "&&" : "||", b.text, and_first ? "||" : "&&",
                                           c.text),
                              holds != negated};
}

static void any_condition_means_what_it_does_in_c(void **state)
{
    for (uint64_t round = 0, seed = 1; round < 500; round++) {
        struct condition condition = any_condition(*state, &seed, 4);
        if ((judge(*state, condition.text, false) == FILTER_PASSES) != condition.holds)
            fail_msg("%s", condition.text);
    }
}

static void a_mistake_is_pointed_at(void **state)
{
    static const char *const cases[][2] = {
        {"a = 1", "write == to compare\n  a = 1\n    ^"},
        {"a > 1 and b", "expected && or ||\n  a > 1 and b\n        ^"},
        {"(a || b", "this bracket is not closed\n  (a || b\n  ^"},
        {"a == \"x", "this string has no closing \"\n  a == \"x\n       ^"},
        {"a < \"xy\"", "strings are compared with ==, != or ^=\n  a < \"xy\"\n      ^"},
        {"a > 5ms", "expected a number such as 42, -1, 0x1f or 2.5\n  a > 5ms\n      ^"},
        {"a &&", "expected the name of a field, as in count > 5\n  a &&\n      ^"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        assert_null(filter_parse(cases[i][0], *state, &error));
        assert_string_equal(error.message, cases[i][1]);
    }
}

static void sql_loses_its_literals_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"SELECT a1, \"b 2\" FROM t2 WHERE x=-1.5e-3 AND y = 'it''s \\' 7'",
         "SELECT a1, \"b 2\" FROM t2 WHERE x=? AND y = ?"},
        {" /* 7 */ update  `t 1`\n set n = n - 1 -- 8\n where id in (1, 2,3)",
         "update `t 1` set n = n - ? where id in (?)"},
        {"insert into t values (1,'a'), (0x2f, x'1f'),(3, $q$ ' $q$)", "insert into t values (?)"},
        {"select $1, 'cut here", "select $1, ?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shape = sql_shape(cases[i][0]);
        assert_string_equal(shape, cases[i][1]);
        free(shape);
    }
}

enum {
    VALUES = 30000,
    LATE_VALUES = 10,
};

static void add_call(struct heavy_values *values, struct figures *all, uint64_t number, int64_t ns)
{
    heavy_values_add(values, &(struct value){VALUE_UNSIGNED, .number = number}, ns, ns);
    all->calls++;
    all->completed++;
    all->total_ns += ns;
}

static void late_heavy_values_are_kept_within_the_error(void **state)
{
    struct heavy_values *values = heavy_values_create();
    int64_t *truth_ns = arena_new(*state, int64_t, VALUES);
    struct figures all = {0};
    for (uint64_t call = 0, seed = 2; call < 100000; call++) {
        bool is_heavy = call > 90000 && !below(&seed, 20);
        uint64_t number = below(&seed, is_heavy ? LATE_VALUES : VALUES);
        int64_t ns = 1000 + (int64_t)below(&seed, is_heavy ? 20000 : 1000);
        add_call(values, &all, number, ns);
        truth_ns[number] += ns;
    }
    struct splits list = heavy_values_list(values, (struct splits){0}, &all, *state);
    int64_t error_ns = heavy_values_error(values);
    assert_in_range(error_ns, 1, all.total_ns / (HEAVY_VALUES_TRACKED / 2));
    assert_int_equal(list.count, SPLITS_KEPT + 1);
    int64_t sum_ns = 0;
    int late = 0;
    vec_each(split, &list) {
        sum_ns += split->figures.total_ns;
        if (split->other)
            continue;
        late += split->value.number < LATE_VALUES;
        assert_in_range(truth_ns[split->value.number] - split->figures.total_ns, 0, error_ns);
    }
    assert_int_equal(late, LATE_VALUES);
    assert_int_equal(sum_ns, all.total_ns);
    heavy_values_destroy(values);
}

static void an_interval_has_only_its_own_calls_when_the_list_changes(void **state)
{
    struct heavy_values *values = heavy_values_create();
    struct figures all = {0};
    for (uint64_t number = 0; number < 100; number++)
        add_call(values, &all, number, 1000 + (int64_t)number);
    struct splits before = heavy_values_list(values, (struct splits){0}, &all, *state);
    add_call(values, &all, 0, 5000);
    add_call(values, &all, 1, 1);
    struct splits now = heavy_values_list(values, (struct splits){0}, &all, *state);
    vec_each(split, &now) {
        struct figures since =
            figures_since(*state, &split->figures, split_baseline(*state, split, now, before));
        int64_t listed_ns = split->value.number ? 0 : 5000;
        assert_int_equal(since.calls ? since.total_ns : 0, split->other ? 1 : listed_ns);
    }
    heavy_values_destroy(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_compared_by_their_kind),
        cmocka_unit_test(any_condition_means_what_it_does_in_c),
        cmocka_unit_test(a_mistake_is_pointed_at),
        cmocka_unit_test(sql_loses_its_literals_and_nothing_else),
        cmocka_unit_test(late_heavy_values_are_kept_within_the_error),
        cmocka_unit_test(an_interval_has_only_its_own_calls_when_the_list_changes),
    };
    return cmocka_run_group_tests(tests, make_arena, release_arena);
}
