#include "snapshot/filter.h"

#include "base/vec.h"
#include "snapshot/value.h"

#include <string.h>

static char next_letter(const char **name)
{
    bool is_arrow = strncmp(*name, "->", 2) == 0;
    *name += is_arrow;
    return is_arrow ? ((*name)++, '.') : *(*name)++;
}

bool filter_same_field(const char *a, const char *b)
{
    while (*a && *b)
        if (next_letter(&a) != next_letter(&b))
            return false;
    return *a == *b;
}

const char *filter_unqualified(const char *name)
{
    const char *start = strchr(name, '\0');
    while (start > name && !strchr(":.", start[-1]))
        start--;
    return start;
}

static const struct value *value_named(const struct fields *fields, const char *name)
{
    vec_each(field, fields)
        if (filter_same_field(field->name, name))
            return &field->value;
    return NULL;
}

static bool text_matches(const struct filter_test *test, const struct value *value)
{
    if (test->comparison == FILTER_PREFIX)
        return strncmp(value->text, test->text, strlen(test->text)) == 0;
    return test->comparison == FILTER_EQUAL && !value->cut &&
           (strcmp(value->text, test->text) == 0 ||
            (test->constant == FILTER_WORD &&
             strcmp(value->text, filter_unqualified(test->text)) == 0));
}

static bool number_matches(const struct filter_test *test, const struct value *value)
{
    long double number = value->kind == VALUE_SIGNED ? (long double)(int64_t)value->number
                                                     : (long double)value->number;
    if (value->kind == VALUE_REAL) {
        double real = value_real(value), constant = (double)test->number;
        if (test->comparison == FILTER_EQUAL)
            return real == constant;
        return test->comparison == FILTER_LESS ? real < constant : real > constant;
    }
    if (test->comparison == FILTER_EQUAL)
        return number == test->number;
    return test->comparison == FILTER_LESS ? number < test->number : number > test->number;
}

static bool test_holds(const struct filter_test *test, const struct value *value)
{
    bool is_read = value && value->kind != VALUE_UNREADABLE;
    if (test->constant == FILTER_NULL)
        return (!is_read || (value->kind == VALUE_HEX && !value->number)) != test->negated;
    if (!is_read)
        return false;
    if (value->kind == VALUE_TEXT)
        return text_matches(test, value) != test->negated;
    return (test->constant == FILTER_NUMBER && number_matches(test, value)) != test->negated;
}

enum filter_verdict filter_judge(const struct filter *filter, const struct fields *fields,
                                 bool is_open)
{
    bool met_later_field = false;
    bool met_null = false;
    size_t index = 0;
    while (index < filter->tests.count) {
        const struct filter_test *test = &filter->tests.items[index];
        const struct value *value = value_named(fields, test->field);
        /* No test can spoil a filter by holding, so one that fails even then is decided. */
        bool is_later = !value && is_open;
        met_later_field |= is_later;
        met_null |= !is_later && test->constant != FILTER_NULL &&
                    (!value || value->kind == VALUE_UNREADABLE);
        index = is_later || test_holds(test, value) ? test->if_true : test->if_false;
    }
    if (index == FILTER_ACCEPT)
        return met_later_field ? FILTER_UNDECIDED : FILTER_PASSES;
    return met_null ? FILTER_UNREADABLE : FILTER_FAILS;
}

char *filter_quote(const struct value *value)
{
    if (value->kind == VALUE_UNREADABLE)
        return xstrdup("null");
    if (value->kind != VALUE_TEXT)
        return value_format(value);
    size_t length = strnlen(value->text, FILTER_MAX_STRING_BYTES);
    char *quoted = xcalloc(2 * length + sizeof "\"\"", 1);
    char *end = quoted;
    *end++ = '"';
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\", value->text[i]))
            *end++ = '\\';
        *end++ = value->text[i];
    }
    *end = '"';
    return quoted;
}
