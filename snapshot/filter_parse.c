/*
 *     either = both {"||" both}
 *     both   = term {"&&" term}
 *     term   = "!" term | "(" either ")" | FIELD [OPERATOR CONSTANT]
 */
#include "snapshot/filter.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DEPTH = 64,
    LONGEST_NAME = 255,
    SHOWN_AROUND = 60, /* bytes on each side of a mistake */
};

struct parser {
    const char *text, *at;
    struct arena *arena;
    struct error *error;
    struct filter_test tests[FILTER_MAX_TESTS];
    size_t count;
};

/* The ways out of a part of the condition, which lead nowhere yet. Bit 2n is the `if_false` of test
 * n, and bit 2n + 1 its `if_true`. */
struct exits {
    uint64_t if_true, if_false;
};

static int columns_of(const char *clean)
{
    int columns = 0;
    while (*clean) {
        struct character character = text_character(clean);
        columns += character.width < 0 ? 1 : character.width;
        clean += character.bytes;
    }
    return columns;
}

bool filter_blame(struct error *error, const char *text, size_t offset, const char *format, ...)
{
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    size_t first = offset > SHOWN_AROUND ? offset - SHOWN_AROUND : 0;
    char *before = text_clean(text + first, offset - first);
    char *after = text_clean(text + offset, strnlen(text + offset, SHOWN_AROUND));
    error_usage(error, "%s\n  %s%s\n  %*s^", problem, before, after, columns_of(before), "");
    free(before);
    free(after);
    return false;
}

static size_t offset_of(const struct parser *parser)
{
    return (size_t)(parser->at - parser->text);
}

static bool fail(const struct parser *parser, const char *problem)
{
    return filter_blame(parser->error, parser->text, offset_of(parser), "%s", problem);
}

static void advance(struct parser *parser, size_t bytes)
{
    parser->at += bytes;
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *token)
{
    if (strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    advance(parser, strlen(token));
    return true;
}

static bool starts_name(char letter)
{
    return isalpha((unsigned char)letter) || (unsigned char)letter > 127 ||
           (letter && strchr("_$~", letter));
}

/* Takes in paths such as `order->lines[0].id` and `len(order.lines)`. */
static size_t name_length(const char *text)
{
    if (!starts_name(*text))
        return 0;
    size_t length = 1;
    for (int depth = 0;; length++) {
        char letter = text[length];
        bool is_arrow = letter == '>' && text[length - 1] == '-';
        if (letter == '(' || (letter == ')' && depth))
            depth += letter == '(' ? 1 : -1;
        else if (!starts_name(letter) && !isdigit((unsigned char)letter) && !is_arrow &&
                 !(letter && strchr(".:/-[]", letter)))
            return length;
    }
}

static bool take_hex_digits(struct parser *parser, size_t count, unsigned *number)
{
    char digits[sizeof "ffff"] = {0};
    if (strspn(parser->at + 2, "0123456789abcdefABCDEF") < count)
        return fail(parser, "expected \\xNN or \\uNNNN, with hexadecimal digits");
    memcpy(digits, parser->at + 2, count);
    *number = (unsigned)strtoul(digits, NULL, 16);
    if (!*number)
        return fail(parser, "a string cannot hold a NUL");
    parser->at += 2 + count;
    return true;
}

/* Appends up to three bytes. */
static bool take_escape(struct parser *parser, char **end)
{
    static const char letters[] = "nrt";
    char letter = parser->at[1];
    unsigned code = 0;
    if (letter != 'x' && letter != 'u') {
        const char *known = letter ? strchr(letters, letter) : NULL;
        if (!known && !ispunct((unsigned char)letter))
            return fail(parser, "unknown escape; write \\\\ for a backslash");
        *(*end)++ = *(known ? &"\n\r\t"[known - letters] : &letter);
        parser->at += 2;
        return true;
    }
    if (!take_hex_digits(parser, letter == 'x' ? 2 : 4, &code))
        return false;
    int following = letter == 'x' ? 0 : (code > 0x7f) + (code > 0x7ff); /* bytes, in UTF-8 */
    *(*end)++ = (char)(following ? 0xff80U >> following | code >> 6 * following : code);
    while (following--)
        *(*end)++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return true;
}

static bool parse_string(struct parser *parser, struct filter_test *test)
{
    char bytes[FILTER_MAX_STRING_BYTES + 4];
    char *end = bytes;
    char quote = *parser->at++;
    while (*parser->at != quote) {
        if (!*parser->at)
            return filter_blame(parser->error, parser->text, test->constant_offset,
                                "this string has no closing %c", quote);
        if (*parser->at != '\\')
            *end++ = *parser->at++;
        else if (!take_escape(parser, &end))
            return false;
        if (end > bytes + FILTER_MAX_STRING_BYTES)
            return filter_blame(parser->error, parser->text, test->constant_offset,
                                "a string has at most %d bytes; ^= compares a prefix",
                                FILTER_MAX_STRING_BYTES);
    }
    advance(parser, 1);
    test->text = arena_strndup(parser->arena, bytes, (size_t)(end - bytes));
    test->constant = quote == '\'' && end == bytes + 1 ? FILTER_NUMBER : FILTER_STRING;
    test->number = (unsigned char)*test->text;
    return true;
}

static bool parse_number(struct parser *parser, struct filter_test *test)
{
    char *end = NULL;
    test->constant = FILTER_NUMBER;
    test->number = strtold(parser->at, &end);
    if (end == parser->at || isalnum((unsigned char)*end) || *end == '.' || *end == '_' ||
        !isfinite(test->number))
        return fail(parser, "expected a number such as 42, -1, 0x1f or 2.5");
    test->text = arena_strndup(parser->arena, parser->at, (size_t)(end - parser->at));
    advance(parser, (size_t)(end - parser->at));
    return true;
}

static bool parse_word(struct parser *parser, struct filter_test *test)
{
    static const struct {
        const char *word;
        enum filter_constant constant;
        int number;
    } words[] = {
        {"true", FILTER_NUMBER, 1}, {"false", FILTER_NUMBER, 0}, {"null", FILTER_NULL, 0},
        {"NULL", FILTER_NULL, 0},   {"nullptr", FILTER_NULL, 0}, {"nil", FILTER_NULL, 0},
    };
    size_t length = name_length(parser->at);
    if (!length)
        return fail(parser, "expected a number, a \"string\" or an enumerator");
    test->text = arena_strndup(parser->arena, parser->at, length);
    test->constant = FILTER_WORD;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(test->text, words[i].word) == 0) {
            test->constant = words[i].constant;
            test->number = words[i].number;
        }
    }
    advance(parser, length);
    return true;
}

static bool parse_constant(struct parser *parser, struct filter_test *test)
{
    char first = *parser->at;
    test->constant_offset = offset_of(parser);
    bool is_string = first == '"' || first == '\'';
    bool is_number = isdigit((unsigned char)first) || (first && strchr("+-.", first));
    if (!(is_string ? parse_string : is_number ? parse_number : parse_word)(parser, test))
        return false;
    const char *problem = NULL;
    if (test->comparison == FILTER_PREFIX && !is_string)
        problem = "^= takes a prefix in quotes";
    else if (test->comparison == FILTER_PREFIX)
        test->constant = FILTER_STRING;
    else if (test->comparison != FILTER_EQUAL && test->constant == FILTER_STRING)
        problem = "strings are compared with ==, != or ^=";
    else if (test->comparison != FILTER_EQUAL && test->constant == FILTER_NULL)
        problem = "null is compared with == or !=";
    return !problem ||
           filter_blame(parser->error, parser->text, test->constant_offset, "%s", problem);
}

static bool parse_comparison(struct parser *parser, struct filter_test *test)
{
    static const struct {
        const char *token;
        enum filter_comparison comparison;
        bool negated;
    } operators[] = {
        {"==", FILTER_EQUAL, false},  {"!=", FILTER_EQUAL, true}, {"<=", FILTER_GREATER, true},
        {">=", FILTER_LESS, true},    {"<", FILTER_LESS, false},  {">", FILTER_GREATER, false},
        {"^=", FILTER_PREFIX, false},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (take(parser, operators[i].token)) {
            test->comparison = operators[i].comparison;
            test->negated ^= operators[i].negated;
            return parse_constant(parser, test);
        }
    }
    if (*parser->at == '=')
        return fail(parser, "write == to compare");
    if (*parser->at && !strchr("&|)", *parser->at))
        return fail(parser, "expected ==, !=, <, <=, >, >= or ^=");
    /* A field by itself is true unless it is 0. */
    test->negated = !test->negated;
    test->text = "0";
    test->constant_offset = test->field_offset;
    return true;
}

static bool parse_test(struct parser *parser, bool negated, struct exits *exits)
{
    size_t length = name_length(parser->at);
    if (!length)
        return fail(parser, "expected the name of a field, as in count > 5");
    if (length > LONGEST_NAME)
        return fail(parser, "this name is too long");
    if (parser->count == FILTER_MAX_TESTS)
        return filter_blame(parser->error, parser->text, offset_of(parser),
                            "a condition has at most %d comparisons", FILTER_MAX_TESTS);
    *exits = (struct exits){UINT64_C(2) << 2 * parser->count, UINT64_C(1) << 2 * parser->count};
    struct filter_test *test = &parser->tests[parser->count++];
    test->field = arena_strndup(parser->arena, parser->at, length);
    test->field_offset = offset_of(parser);
    test->negated = negated;
    advance(parser, length);
    return parse_comparison(parser, test);
}

static void lead_to(struct parser *parser, uint64_t ways, size_t next)
{
    for (size_t i = 0; i < parser->count; i++) {
        if (ways >> 2 * i & 1)
            parser->tests[i].if_false = (uint8_t)next;
        if (ways >> 2 * i & 2)
            parser->tests[i].if_true = (uint8_t)next;
    }
}

enum level {
    LEVEL_EITHER,
    LEVEL_BOTH,
    LEVEL_TERM,
};

static bool parse_level(struct parser *parser, enum level level, bool negated, int depth,
                        struct exits *exits);

static bool parse_term(struct parser *parser, bool negated, int depth, struct exits *exits)
{
    while (take(parser, "!"))
        negated = !negated;
    size_t opening = offset_of(parser);
    if (!take(parser, "("))
        return parse_test(parser, negated, exits);
    if (depth == MOST_DEPTH)
        return fail(parser, "the brackets are nested too deeply");
    if (!parse_level(parser, LEVEL_EITHER, negated, depth + 1, exits))
        return false;
    if (!*parser->at)
        return filter_blame(parser->error, parser->text, opening, "this bracket is not closed");
    return take(parser, ")") || fail(parser, "expected &&, || or )");
}

static bool parse_level(struct parser *parser, enum level level, bool negated, int depth,
                        struct exits *exits)
{
    if (level == LEVEL_TERM)
        return parse_term(parser, negated, depth, exits);
    bool needs_all = (level == LEVEL_BOTH) != negated; /* by De Morgan's laws */
    uint64_t *going_on = needs_all ? &exits->if_true : &exits->if_false;
    *exits = (struct exits){0};
    do {
        lead_to(parser, *going_on, parser->count);
        *going_on = 0;
        struct exits part = {0};
        if (!parse_level(parser, level + 1, negated, depth, &part))
            return false;
        exits->if_true |= part.if_true;
        exits->if_false |= part.if_false;
    } while (take(parser, level == LEVEL_BOTH ? "&&" : "||"));
    return true;
}

const struct filter *filter_parse(const char *text, struct arena *arena, struct error *error)
{
    struct parser parser = {.text = text, .at = text, .arena = arena, .error = error};
    struct exits exits = {0};
    advance(&parser, 0);
    if (!parse_level(&parser, LEVEL_EITHER, false, 0, &exits))
        return NULL;
    if (*parser.at) {
        fail(&parser, *parser.at == ')' ? "this bracket was not opened" : "expected && or ||");
        return NULL;
    }
    lead_to(&parser, exits.if_true, FILTER_ACCEPT);
    lead_to(&parser, exits.if_false, FILTER_REJECT);
    struct filter *filter = arena_new(arena, struct filter, 1);
    filter->text = arena_strdup(arena, text);
    filter->tests.items = arena_copy(arena, parser.tests, parser.count, sizeof *parser.tests);
    filter->tests.count = parser.count;
    return filter;
}
