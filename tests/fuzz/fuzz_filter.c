/* The conditions of --where, and the SQL that --by takes from the target. */
#include "base/memory.h"
#include "snapshot/filter.h"
#include "snapshot/sql_shape.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_filter(const struct filter *filter, const char *text)
{
    for (size_t i = 0; i < filter->tests.count; i++) {
        const struct filter_test *test = &filter->tests.items[i];
        if (test->if_true <= i || test->if_false <= i || test->constant_offset > strlen(text))
            abort();
    }
    const struct field fields[] = {
        {"a", {VALUE_SIGNED, .number = 5}},
        {"b", {VALUE_TEXT, .text = text}},
    };
    if (filter_judge(filter, &(struct fields){fields, 2}, false) == FILTER_UNDECIDED)
        abort();
}

static void check_quoting(const char *text, struct arena *arena)
{
    const struct field field = {"a", {VALUE_TEXT, .text = text}};
    char *quoted = filter_quote(&field.value);
    const struct filter *filter = filter_parse(arena_printf(arena, "a^=%s", quoted), arena, NULL);
    if (!filter || filter_judge(filter, &(struct fields){&field, 1}, false) != FILTER_PASSES)
        abort();
    free(quoted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct arena *arena = arena_create();
    struct error error = {0};
    const struct filter *filter = filter_parse(text, arena, &error);
    if (filter)
        check_filter(filter, text);
    else if (error.kind != ERROR_USAGE || !strrchr(error.message, '\n'))
        abort();
    check_quoting(text, arena);
    free(sql_shape(text));
    arena_release(arena);
    free(text);
    return 0;
}
