/* The names of .NET methods, as the runtime gives them and as perfdash shows them. */
#include "collectors/symbols/managed_names.h"

#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static void names_are_as_their_authors_wrote_them(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"Shop.Orders", "Place", "Shop.Orders.Place"},
        {"Shop.Orders+Line", ".ctor", "Shop.Orders.Line..ctor"},
        {"Shop.Orders+<Place>d__3", "MoveNext", "Shop.Orders.Place"},
        {"Shop.Orders+Cursor", "MoveNext", "Shop.Orders.Cursor.MoveNext"},
        {"Shop.Orders+<>c__DisplayClass3_0", "<Place>b__0", "Shop.Orders.Place.lambda"},
        {"Shop.Orders", "<Place>g__Check|3_1", "Shop.Orders.Place.Check"},
        {"Program", "<Main>$", "Program.Main"},
        {"Program+<>c+<<<Main>$>b__0_1>d", "MoveNext", "Program.Main.lambda"},
        {"Shop.Box`1+Item`2[Shop.A[],Shop.B+<C>d__1]", "get_Count", "Shop.Box.Item.get_Count"},
        {"<Module>", "Start", "<Module>.Start"},
        {"", "<<<", "<<<"},
        {"]`", "<a>g__", "].a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = managed_method_name(cases[i][0], cases[i][1]);
        assert_string_equal(name, cases[i][2]);
        free(name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_are_as_their_authors_wrote_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
