#include "snapshot/value.h"

#include "base/vec.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct characters VEC_OF(char);

enum {
    REAL_TEXT_BYTES = 32
};

struct value value_of_real(double real)
{
    struct value value = {.kind = VALUE_REAL};
    memcpy(&value.number, &real, sizeof real);
    return value;
}

double value_real(const struct value *value)
{
    double real = 0;
    memcpy(&real, &value->number, sizeof real);
    return real;
}

/* With the fewest digits that read back as the same number. */
static void print_real(char text[REAL_TEXT_BYTES], double real, bool is_float)
{
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, REAL_TEXT_BYTES, "%.*g", digits, real);
        if (isnan(real) || (is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == real)
            return;
    }
}

struct value value_of_float_bits(uint32_t bits)
{
    float real = 0;
    memcpy(&real, &bits, sizeof real);
    char text[REAL_TEXT_BYTES];
    print_real(text, (double)real, true);
    return value_of_real(strtod(text, NULL));
}

char *value_format(const struct value *value)
{
    switch (value->kind) {
    case VALUE_SIGNED:
        return xprintf("%" PRId64, (int64_t)value->number);
    case VALUE_UNSIGNED:
        return xprintf("%" PRIu64, value->number);
    case VALUE_HEX:
        return xprintf("0x%" PRIx64, value->number);
    case VALUE_TEXT:
        return xprintf("%s%s", value->text, value->cut ? VALUE_CUT_MARK : "");
    case VALUE_BOOLEAN:
        return xstrdup(value->number ? "true" : "false");
    case VALUE_REAL: {
        char text[REAL_TEXT_BYTES];
        print_real(text, value_real(value), false);
        return xstrdup(text);
    }
    case VALUE_UNREADABLE:
        break;
    }
    return xstrdup("?");
}

static void append(struct characters *out, const char *text)
{
    for (; *text; text++)
        vec_push(out, *text);
}

static void append_quoted(struct characters *out, const struct value *value)
{
    vec_push(out, '"');
    for (const char *at = value->text; *at; at++) {
        if (*at == '"' || *at == '\\')
            vec_push(out, '\\');
        vec_push(out, *at);
    }
    append(out, value->cut ? "\"" VALUE_CUT_MARK : "\"");
}

char *fields_format(const struct fields *fields)
{
    struct characters out = {0};
    vec_each(field, fields) {
        append(&out, out.count ? " " : "");
        append(&out, field->name);
        append(&out, "=");
        if (field->value.kind == VALUE_TEXT) {
            append_quoted(&out, &field->value);
        } else {
            char *text = value_format(&field->value);
            append(&out, text);
            free(text);
        }
    }
    vec_push(&out, '\0');
    return out.items;
}

char *split_format(const struct split *split)
{
    return split->other ? xstrdup("(other)") : value_format(&split->value);
}

/* Orders the bits of doubles as their numbers are ordered, with a place for each NaN. */
static uint64_t real_rank(uint64_t bits)
{
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

int value_compare(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    switch (a->kind) {
    case VALUE_SIGNED:
        return COMPARE((int64_t)a->number, (int64_t)b->number);
    case VALUE_UNSIGNED:
    case VALUE_HEX:
    case VALUE_BOOLEAN:
        return COMPARE(a->number, b->number);
    case VALUE_REAL:
        return COMPARE(real_rank(a->number), real_rank(b->number));
    case VALUE_TEXT: {
        int order = strcmp(a->text, b->text);
        return order ? order : COMPARE(a->cut, b->cut);
    }
    case VALUE_UNREADABLE:
        break;
    }
    return 0;
}

int split_compare(const struct split *a, const struct split *b)
{
    return a->other || b->other ? COMPARE(a->other, b->other) : value_compare(&a->value, &b->value);
}

const struct split *split_find(const struct split *splits, size_t count, const struct split *wanted)
{
    for (size_t i = 0; i < count; i++) {
        if (split_compare(&splits[i], wanted) == 0)
            return &splits[i];
    }
    return NULL;
}
