#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void arena_memory_is_zeroed_aligned_and_separate(void **state)
{
    (void)state;
    enum {
        PIECES = 600
    };
    struct arena *arena = arena_create();
    unsigned char *pieces[PIECES];

    for (size_t i = 0; i < PIECES; i++) {
        pieces[i] = arena_alloc(arena, i, i % 97);
        assert_int_equal((uintptr_t)pieces[i] % 8, 0);
        for (size_t byte = 0; byte < i * (i % 97); byte++) {
            assert_int_equal(pieces[i][byte], 0);
            pieces[i][byte] = (unsigned char)i;
        }
    }
    for (size_t i = 0; i < PIECES; i++)
        for (size_t byte = 0; byte < i * (i % 97); byte++)
            assert_int_equal(pieces[i][byte], (unsigned char)i);
    arena_release(arena);
}

static void arena_lives_while_another_keeps_it(void **state)
{
    (void)state;
    struct arena *part = arena_create();
    struct arena *whole = arena_create();
    const char *text = arena_printf(part, "%s-%d", "kept", 7);

    arena_keep(whole, part);
    arena_release(part);
    arena_release(arena_retain(whole));
    assert_string_equal(text, "kept-7");
    arena_release(whole);
    arena_release(NULL);
}

static void arena_copies_strings(void **state)
{
    (void)state;
    struct arena *arena = arena_create();

    assert_null(arena_strdup(arena, NULL));
    assert_string_equal(arena_strndup(arena, "abcdef", 3), "abc");
    assert_string_equal(arena_strndup(arena, "ab", 30), "ab");
    assert_int_equal(strlen(arena_printf(arena, "%100000s", "")), 100000);
    arena_release(arena);
}

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

static void vec_grows_sorts_and_removes(void **state)
{
    (void)state;
    VEC(int) numbers = {0};
    int expected = 0;

    vec_sort(&numbers, compare_ints);
    vec_each(number, &numbers)
        fail_msg("an empty vec holds %d", *number);
    for (int i = 1000; i >= 0; i--)
        vec_push(&numbers, i);
    vec_swap_remove(&numbers, 0);
    vec_sort(&numbers, compare_ints);
    vec_each(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
    vec_finish(&numbers);
    assert_int_equal(numbers.count, 0);
}

static void table_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        KEYS = 512,
        KEY_SHIFT = 55
    };
    char values[8];
    char *model[KEYS] = {0};
    struct table table = {0};
    unsigned seed = 1;

    for (int step = 0; step < 100000; step++) {
        uint64_t index = (uint64_t)rand_r(&seed) % KEYS;
        assert_ptr_equal(table_get(&table, index << KEY_SHIFT), model[index]);
        if (rand_r(&seed) % 2) {
            model[index] = &values[step % 8];
            table_put(&table, index << KEY_SHIFT, model[index]);
        } else {
            assert_ptr_equal(table_remove(&table, index << KEY_SHIFT), model[index]);
            model[index] = NULL;
        }
    }
    size_t visited = 0;
    table_each(entry, &table) {
        assert_ptr_equal(entry->value, model[entry->key >> KEY_SHIFT]);
        model[entry->key >> KEY_SHIFT] = NULL;
        visited++;
    }
    assert_int_equal(visited, table.count);
    for (size_t index = 0; index < KEYS; index++)
        assert_null(model[index]);
    table_finish(&table);
}

static void hashes_depend_on_order_and_boundaries(void **state)
{
    (void)state;
    assert_int_not_equal(hash_number(hash_number(0, 1), 2), hash_number(hash_number(0, 2), 1));
    assert_int_not_equal(hash_text(hash_text(0, "ab"), "c"), hash_text(hash_text(0, "a"), "bc"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_memory_is_zeroed_aligned_and_separate),
        cmocka_unit_test(arena_lives_while_another_keeps_it),
        cmocka_unit_test(arena_copies_strings),
        cmocka_unit_test(vec_grows_sorts_and_removes),
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(hashes_depend_on_order_and_boundaries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
