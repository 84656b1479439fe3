#include "snapshot/formats/json_values.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"
#include "snapshot/value.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#define TWO_TO_THE_63 9223372036854775808.0

static char *format_place(const struct place *place)
{
    if (!place)
        return xstrdup("");
    char *outer = format_place(place->outer);
    char *text = place->key ? xprintf("%s%s%.60s", outer, *outer ? "." : "", place->key)
                            : xprintf("%s[%zu]", outer, place->index);
    free(outer);
    return text;
}

bool reader_fail(struct reader *reader, const struct place *place, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    char *path = format_place(place);
    error_usage(reader->error, "%s: %s", path, cause);
    free(path);
    return false;
}

bool reader_expected(struct reader *reader, const struct place *place, const char *what,
                     const json_t *found)
{
    if (!found)
        return reader_fail(reader, place, "missing; expected %s", what);
    if (json_is_object(found) || json_is_array(found))
        return reader_fail(reader, place, "expected %s, found an %s", what,
                           json_is_array(found) ? "array" : "object");
    char *text = json_dumps(found, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    reader_fail(reader, place, "expected %s, found %s%.40s", what,
                json_is_string(found) ? "the string " : "", text ? text : "");
    free(text);
    return false;
}

bool json_is_absent(const json_t *json)
{
    return !json || json_is_null(json);
}

/* How the outline passes on an integer of more than 63 bits. */
static bool is_huge_integer(const json_t *json)
{
    const char *text = json_string_value(json);
    if (!text || !text[text[0] == '-'] || text[strspn(text, "-0123456789")])
        return false;
    errno = 0;
    (void)strtoll(text, NULL, 10);
    return errno == ERANGE;
}

bool read_count(struct reader *reader, const struct place *place, const json_t *json,
                int64_t largest, int64_t *count)
{
    *count = UNKNOWN;
    if (json_is_absent(json))
        return true;
    bool huge = is_huge_integer(json);
    double real = huge ? strtod(json_string_value(json), NULL) : json_number_value(json);
    /* jq writes large integers as 1e+17. */
    if (!huge && (!json_is_number(json) || real != floor(real)))
        return reader_expected(reader, place, "a whole number", json);
    if (real < 0)
        return reader_fail(reader, place, "must not be negative, and is %.15g", real);
    if (json_is_integer(json) || real < TWO_TO_THE_63) {
        *count = json_is_integer(json) ? json_integer_value(json) : (int64_t)real;
        if (*count <= largest)
            return true;
    }
    return reader_fail(reader, place, "%.15g is too large; the limit is %" PRId64, real, largest);
}

bool read_real(struct reader *reader, const struct place *place, const json_t *json, double *real)
{
    *real = UNKNOWN;
    if (json_is_absent(json))
        return true;
    *real = is_huge_integer(json) ? strtod(json_string_value(json), NULL) : json_number_value(json);
    if ((!json_is_number(json) && !is_huge_integer(json)) || *real < 0 || *real > FLT_MAX / 2)
        return reader_expected(reader, place, "a number from 0 to 1e38", json);
    return true;
}

bool read_quantity(struct reader *reader, const struct place *place, const json_t *json,
                   double *number)
{
    *number = json_is_number(json) ? json_number_value(json) : NAN;
    if (is_huge_integer(json))
        *number = strtod(json_string_value(json), NULL);
    return json_is_absent(json) || isfinite(*number) ||
           reader_expected(reader, place, "a number", json);
}

bool read_flag(struct reader *reader, const struct place *place, const json_t *json, bool *flag)
{
    *flag = json_is_true(json);
    return json_is_absent(json) || json_is_boolean(json) ||
           reader_expected(reader, place, "true or false", json);
}

bool read_text(struct reader *reader, const struct place *place, const json_t *json,
               const char **text)
{
    *text = NULL;
    if (json_is_absent(json))
        return true;
    if (!json_is_string(json))
        return reader_expected(reader, place, "a string", json);
    const char *bytes = json_string_value(json);
    size_t length = json_string_length(json);
    char *escaped = memchr(bytes, '\0', length) ? text_valid_utf8(bytes, length) : NULL;
    *text = arena_strdup(reader->arena, escaped ? escaped : bytes);
    free(escaped);
    return true;
}

static bool is_blank(const json_t *json)
{
    return json_is_absent(json) || (json_is_string(json) && json_string_length(json) == 0);
}

bool read_time(struct reader *reader, const struct place *place, const json_t *json, int64_t *at_ns)
{
    *at_ns = UNKNOWN;
    return is_blank(json) ||
           (json_is_string(json) && clock_parse_iso(json_string_value(json), at_ns)) ||
           reader_expected(reader, place, "a time such as \"2026-01-31T10:00:00.123Z\"", json);
}

static bool parse_hex(const char *text, uint64_t *number)
{
    if (strncasecmp(text, "0x", 2) != 0)
        return false;
    size_t digits = strspn(text + 2, "0123456789abcdefABCDEF");
    *number = strtoull(text, NULL, 16);
    return digits >= 1 && digits <= 16 && text[2 + digits] == '\0';
}

bool read_address(struct reader *reader, const struct place *place, const json_t *json,
                  uint64_t *address)
{
    *address = 0;
    return is_blank(json) ||
           (json_is_string(json) && parse_hex(json_string_value(json), address)) ||
           reader_expected(reader, place, "a string such as \"0x1f40\"", json);
}

static bool read_known_item(struct reader *reader, const struct place *place, const json_t *array,
                            size_t index, int64_t largest, int64_t *count)
{
    const json_t *json = json_array_get(array, index);
    if (json_is_absent(json))
        return reader_expected(reader, PLACE_INDEX(place, index), "a whole number", json);
    return read_count(reader, PLACE_INDEX(place, index), json, largest, count);
}

static bool read_bucket(struct reader *reader, const struct place *place, const json_t *json,
                        struct bucket *bucket)
{
    if (json_array_size(json) != 3)
        return reader_fail(reader, place, "a bucket is three numbers: [from, up to, count]");
    if (!read_known_item(reader, place, json, 0, INT64_MAX, &bucket->from_ns) ||
        !read_known_item(reader, place, json, 1, INT64_MAX, &bucket->to_ns) ||
        !read_known_item(reader, place, json, 2, INT64_MAX, &bucket->count))
        return false;
    return bucket->from_ns < bucket->to_ns ||
           reader_fail(reader, place, "the bucket must end after it starts");
}

bool read_histogram(struct reader *reader, const struct place *place, const json_t *json,
                    struct histogram *histogram)
{
    if (!json_is_absent(json) && !json_is_array(json))
        return reader_expected(reader, place, "an array", json);
    struct bucket *buckets = arena_new(reader->arena, struct bucket, json_array_size(json));
    *histogram = (struct histogram){buckets, 0};
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(json); i++) {
        const struct place *here = PLACE_INDEX(place, i);
        struct bucket *bucket = &buckets[histogram->count];
        if (!read_bucket(reader, here, json_array_get(json, i), bucket))
            return false;
        if (histogram->count && bucket->from_ns < bucket[-1].to_ns)
            return reader_fail(reader, here, "buckets must ascend and not overlap");
        if (__builtin_add_overflow(total, bucket->count, &total))
            return reader_fail(reader, here, "the counts are too large: their sum overflows");
        histogram->count += bucket->count > 0;
    }
    return true;
}

bool read_point(struct reader *reader, const struct place *place, const json_t *json,
                struct history_point *point)
{
    enum {
        FIRST_FIGURE = 2,
        FIRST_BAND = 7,
    };
    size_t size = json_array_size(json);
    if (size != FIRST_FIGURE && (size < FIRST_BAND || (size - FIRST_BAND) % 2))
        return reader_fail(reader, place, "a point is 2 numbers, or 7 and then pairs");
    int64_t id = 0;
    double rate = 0;
    if (!read_known_item(reader, place, json, 0, INT32_MAX, &id) ||
        !read_real(reader, PLACE_INDEX(place, 1), json_array_get(json, 1), &rate))
        return false;
    *point = (struct history_point){.row_id = (uint32_t)id, .rate = (float)rate};
    point->p50_ns = point->p99_ns = point->max_ns = UNKNOWN;
    if (size == FIRST_FIGURE)
        return true;

    int64_t *figures[] = {&point->completed, &point->total_ns, &point->p50_ns, &point->p99_ns,
                          &point->max_ns};
    for (size_t i = FIRST_FIGURE; i < FIRST_BAND; i++) {
        if (!read_count(reader, PLACE_INDEX(place, i), json_array_get(json, i), INT64_MAX,
                        figures[i - FIRST_FIGURE]))
            return false;
    }
    point->bands.count = (size - FIRST_BAND) / 2;
    struct history_band *bands = arena_new(reader->arena, struct history_band, point->bands.count);
    point->bands.items = bands;
    for (size_t i = 0; i < point->bands.count; i++) {
        int64_t band = 0;
        int64_t count = 0;
        if (!read_known_item(reader, place, json, FIRST_BAND + 2 * i, HISTORY_BANDS - 1, &band) ||
            !read_known_item(reader, place, json, FIRST_BAND + 2 * i + 1, UINT32_MAX, &count))
            return false;
        bands[i] = (struct history_band){(uint32_t)band, (uint32_t)count};
    }
    return true;
}

/* A string is taken for a number only if that number would be written in just the same way. */
static void recognize_number(struct value *value, bool small_too)
{
    const char *text = value->text;
    struct value number = {.kind = VALUE_HEX};
    if (!parse_hex(text, &number.number)) {
        number.number = strtoull(text, NULL, 10);
        number.kind = text[0] != '-' && number.number > INT64_MAX ? VALUE_UNSIGNED : VALUE_SIGNED;
        if (number.kind == VALUE_SIGNED && !small_too)
            return;
    }
    char *written = value_format(&number);
    if (strcmp(written, text) == 0)
        *value = number;
    free(written);
}

static bool read_value(struct reader *reader, const struct place *place, const json_t *json,
                       bool cut, struct value *value)
{
    *value = (struct value){.kind = VALUE_UNREADABLE};
    if (json_is_absent(json))
        return true;
    if (json_is_integer(json)) {
        *value = (struct value){VALUE_SIGNED, .number = (uint64_t)json_integer_value(json)};
        return true;
    }
    double real = json_real_value(json);
    if (json_is_real(json) && real == floor(real) && real >= -TWO_TO_THE_63 &&
        real <= 2 * TWO_TO_THE_63) {
        real = MIN(real, nextafter(2 * TWO_TO_THE_63, 0)); /* UINT64_MAX, once it was rounded */
        value->kind = real < TWO_TO_THE_63 ? VALUE_SIGNED : VALUE_UNSIGNED;
        value->number = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
        return true;
    }
    if (json_is_real(json) || json_is_boolean(json)) {
        *value = json_is_real(json) ? value_of_real(real)
                                    : (struct value){VALUE_BOOLEAN, .number = json_is_true(json)};
        return true;
    }
    if (!json_is_string(json))
        return reader_expected(reader, place, "a number, a string, a boolean or null", json);

    value->kind = VALUE_TEXT;
    if (!read_text(reader, place, json, &value->text))
        return false;
    size_t length = strlen(value->text);
    size_t mark = strlen(VALUE_CUT_MARK);
    value->cut = cut && length >= mark && strcmp(value->text + length - mark, VALUE_CUT_MARK) == 0;
    if (value->cut)
        value->text = arena_strndup(reader->arena, value->text, length - mark);
    else
        recognize_number(value, false);
    return true;
}

/* An object that gives each name in the list its position. */
static json_t *index_names(const json_t *names)
{
    json_t *index = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name)
            json_object_set_new(index, name, json_integer((json_int_t)i + 1));
    }
    return index;
}

static int compare_fields(const void *a, const void *b, void *order)
{
    const char *a_name = ((const struct field *)a)->name;
    const char *b_name = ((const struct field *)b)->name;
    int by_position = COMPARE(json_integer_value(json_object_get(order, a_name)),
                              json_integer_value(json_object_get(order, b_name)));
    return by_position ? by_position : strcmp(a_name, b_name);
}

bool read_fields(struct reader *reader, const struct place *place, const json_t *owner,
                 struct fields *fields)
{
    json_t *values = json_object_get(owner, "fields");
    const struct place *here = PLACE_KEY(place, "fields");
    if (!json_is_absent(values) && !json_is_object(values))
        return reader_expected(reader, here, "an object", values);
    if (!json_object_size(values))
        return true;

    struct field *items = arena_new(reader->arena, struct field, json_object_size(values));
    *fields = (struct fields){items, 0};
    json_t *order = index_names(json_object_get(owner, "field_order"));
    json_t *cut = index_names(json_object_get(owner, "cut_fields"));
    bool ok = true;
    for (void *at = json_object_iter(values); ok && at; at = json_object_iter_next(values, at)) {
        struct field *field = &items[fields->count++];
        field->name = arena_strdup(reader->arena, json_object_iter_key(at));
        ok = read_value(reader, PLACE_KEY(here, field->name), json_object_iter_value(at),
                        json_object_get(cut, field->name) != NULL, &field->value);
    }
    qsort_r(items, fields->count, sizeof *items, compare_fields, order);
    json_decref(order);
    json_decref(cut);
    return ok;
}

bool read_split_value(struct reader *reader, const struct place *place, const json_t *owner,
                      struct split *split)
{
    bool cut = false;
    if (!read_flag(reader, PLACE_KEY(place, "other"), json_object_get(owner, "other"),
                   &split->other) ||
        !read_flag(reader, PLACE_KEY(place, "cut"), json_object_get(owner, "cut"), &cut) ||
        !read_value(reader, PLACE_KEY(place, "value"), json_object_get(owner, "value"), cut,
                    &split->value))
        return false;
    if (split->other)
        split->value = (struct value){.kind = VALUE_UNREADABLE};
    else if (split->value.kind == VALUE_TEXT && !split->value.cut)
        recognize_number(&split->value, true);
    return true;
}
