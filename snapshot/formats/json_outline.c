#include "snapshot/formats/json_outline.h"

#include "base/vec.h"
#include "snapshot/formats/json.h"

#include <ctype.h>
#include <string.h>

/* Where an integer too large for jansson starts and ends. */
struct extent {
    size_t from, to;
};
struct extents VEC_OF(struct extent);

static bool fail_at(const struct json_outline *outline, size_t at, struct error *error)
{
    size_t line = 1;
    size_t line_start = 0;
    for (size_t i = 0; i < MIN(at, outline->size); i++) {
        if (outline->text[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    return error_prefix(error, "line %zu, column %zu", line, at - line_start + 1);
}

static bool fail_expecting(const struct json_outline *outline, size_t at, const char *what,
                           struct error *error)
{
    if (at >= outline->size)
        error_usage(error, "the file ends too early; it has been cut off");
    else
        error_usage(error, "not valid JSON: expected %s", what);
    return fail_at(outline, at, error);
}

static bool is_one_of(const struct json_outline *outline, size_t at, const char *characters)
{
    return at < outline->size && outline->text[at] && strchr(characters, outline->text[at]);
}

static void skip_space(const struct json_outline *outline, size_t *at)
{
    while (is_one_of(outline, *at, " \t\r\n"))
        ++*at;
}

/* Passes `character` and the space after it, if it is next. */
static bool take(const struct json_outline *outline, size_t *at, char character)
{
    skip_space(outline, at);
    if (*at >= outline->size || outline->text[*at] != character)
        return false;
    ++*at;
    skip_space(outline, at);
    return true;
}

/* Past the end of the text if the string does not close. */
static size_t string_end(const struct json_outline *outline, size_t at)
{
    for (at++; at < outline->size && outline->text[at] != '"'; at++)
        at += outline->text[at] == '\\';
    return at + 1;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '.' || c == '+' || c == '-';
}

static bool is_huge_integer(const char *word, size_t length)
{
    static const char largest[] = "9223372036854775807";
    static const char smallest[] = "-9223372036854775808";
    const char *limit = word[0] == '-' ? smallest : largest;
    size_t limit_length = word[0] == '-' ? sizeof smallest - 1 : sizeof largest - 1;
    if (length < limit_length)
        return false;
    for (size_t i = word[0] == '-'; i < length; i++) {
        if (!isdigit((unsigned char)word[i]))
            return false;
    }
    return length > limit_length || memcmp(word, limit, length) > 0;
}

/* Moves past one value that lies inside `outer` others, checking only the limits. */
static bool skip_value(const struct json_outline *outline, size_t *at, int outer,
                       struct extents *huge, struct error *error)
{
    int depth = 0;
    size_t values = 0;
    if (is_one_of(outline, *at, ",:]}"))
        return fail_expecting(outline, *at, "a value", error);
    do {
        if (*at >= outline->size)
            return fail_expecting(outline, outline->size, "more", error);
        size_t from = (*at)++;
        char c = outline->text[from];
        if (c == '"') {
            *at = string_end(outline, from);
        } else if (is_word_character(c)) {
            while (*at < outline->size && is_word_character(outline->text[*at]))
                ++*at;
            if (huge && is_huge_integer(outline->text + from, *at - from))
                vec_push(huge, (struct extent){from, *at});
        } else if (c == ']' || c == '}') {
            depth--;
        } else if (c == '[' || c == '{' || c == ',') {
            depth += c != ',';
            if (outer + depth > SNAPSHOT_MAX_DEPTH) {
                error_usage(error, "nested too deeply: the limit is %d levels", SNAPSHOT_MAX_DEPTH);
                return fail_at(outline, from, error);
            }
            if (++values > SNAPSHOT_MAX_VALUES) {
                error_usage(error, "too large: the limit is %d values in one item",
                            SNAPSHOT_MAX_VALUES);
                return fail_at(outline, from, error);
            }
        }
    } while (depth > 0);
    return *at < outline->size || fail_expecting(outline, outline->size, "more", error);
}

/* A copy of the text from `from` to `to` with quotes around each of `huge`. */
static char *quote_integers(const char *text, size_t from, size_t to, const struct extents *huge)
{
    char *copy = xcalloc(to - from + 2 * huge->count, 1);
    char *end = copy;
    vec_each(integer, huge) {
        end = mempcpy(end, text + from, integer->from - from);
        *end++ = '"';
        end = mempcpy(end, text + integer->from, integer->to - integer->from);
        *end++ = '"';
        from = integer->to;
    }
    memcpy(end, text + from, to - from);
    return copy;
}

static json_t *parse_value(const struct json_outline *outline, size_t *at, int outer,
                           struct error *error)
{
    size_t from = *at;
    struct extents huge = {0};
    json_t *value = NULL;
    if (skip_value(outline, at, outer, &huge, error)) {
        char *quoted = huge.count ? quote_integers(outline->text, from, *at, &huge) : NULL;
        json_error_t failure;
        value = json_loadb(quoted ? quoted : outline->text + from, *at - from + 2 * huge.count,
                           JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &failure);
        if (!value) {
            error_usage(error, "not valid JSON: %s", failure.text);
            fail_at(outline, from + (size_t)MAX(failure.position - 1, 0), error);
        }
        free(quoted);
    }
    vec_finish(&huge);
    return value;
}

/* Starts after the opening bracket. */
static bool split_list(const struct json_outline *outline, size_t *at, json_t *offsets,
                       struct error *error)
{
    if (take(outline, at, ']'))
        return true;
    do {
        if (json_array_size(offsets) == SNAPSHOT_MAX_ITEMS) {
            error_usage(error, "too large: the limit is %d items in a list", SNAPSHOT_MAX_ITEMS);
            return fail_at(outline, *at, error);
        }
        json_array_append_new(offsets, json_integer((json_int_t)*at));
        if (!skip_value(outline, at, 2, NULL, error))
            return false;
    } while (take(outline, at, ','));
    return take(outline, at, ']') || fail_expecting(outline, *at, "',' or ']'", error);
}

static bool read_member(struct json_outline *outline, size_t *at, const char *key,
                        bool (*defers)(const char *key), struct error *error)
{
    if (json_object_get(outline->root, key)) {
        error_usage(error, "the key \"%.60s\" appears twice", key);
        return fail_at(outline, *at, error);
    }
    if (!take(outline, at, ':'))
        return fail_expecting(outline, *at, "':'", error);
    if (defers(key) && take(outline, at, '[')) {
        json_t *offsets = json_array();
        json_object_set_new(outline->root, key, offsets);
        return split_list(outline, at, offsets, error);
    }
    json_t *value = parse_value(outline, at, 1, error);
    return value && json_object_set_new(outline->root, key, value) == 0;
}

bool json_outline_init(struct json_outline *outline, const char *text, size_t size,
                       bool (*defers)(const char *key), struct error *error)
{
    *outline = (struct json_outline){text, size, json_object()};
    size_t at = 0;
    skip_space(outline, &at);
    if (at == size)
        return error_usage(error, "the file is empty");
    if (!take(outline, &at, '{')) {
        error_usage(error, "not a perfdash snapshot, which is a JSON object and starts with '{'");
        return fail_at(outline, at, error);
    }
    if (!take(outline, &at, '}')) {
        do {
            if (!is_one_of(outline, at, "\""))
                return fail_expecting(outline, at, "a key in double quotes", error);
            json_t *key = parse_value(outline, &at, 1, error);
            bool ok = key && read_member(outline, &at, json_string_value(key), defers, error);
            json_decref(key);
            if (!ok)
                return false;
        } while (take(outline, &at, ','));
        if (!take(outline, &at, '}'))
            return fail_expecting(outline, at, "',' or '}'", error);
    }
    return at == size ||
           fail_expecting(outline, at, "the end of the file; it holds more than one value", error);
}

void json_outline_finish(struct json_outline *outline)
{
    json_decref(outline->root);
    outline->root = NULL;
}

json_t *json_outline_item(const struct json_outline *outline, const json_t *offset,
                          struct error *error)
{
    size_t at = (size_t)json_integer_value(offset);
    return parse_value(outline, &at, 2, error);
}
