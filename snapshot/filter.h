/*
 * A filter is the condition of `--where`, such as `tenant == "acme" && !(count < 5)`.
 *
 * It is kept as a list of tests, each of which compares one field with a constant, and names the
 * test that comes next if it holds and if it does not. Negations are pushed into the tests, and
 * every jump goes forward, so the BPF program can follow the same list.
 *
 * As in SQL, a comparison with a value that could not be read never holds, negated or not. Only
 * `== null` finds those.
 */
#pragma once

#include "snapshot/snapshot.h"

enum {
    FILTER_MAX_TESTS = 32,
    FILTER_MAX_STRING_BYTES = 255,
    /* In place of the index of a next test. */
    FILTER_ACCEPT = FILTER_MAX_TESTS,
    FILTER_REJECT,
};

/* `!=`, `>=` and `<=` are the first three, negated. */
enum filter_comparison {
    FILTER_EQUAL,
    FILTER_LESS,
    FILTER_GREATER,
    FILTER_PREFIX,
};

enum filter_constant {
    FILTER_NUMBER, /* also `true`, `false` and a character such as 'x' */
    FILTER_STRING,
    FILTER_WORD, /* an enumerator */
    FILTER_NULL, /* a value that could not be read, or a null pointer */
};

/* Holds every 64-bit integer exactly, and can lie in an arena. */
typedef long double filter_number __attribute__((aligned(8)));

struct filter_test {
    const char *field;
    enum filter_comparison comparison;
    bool negated;
    enum filter_constant constant;
    filter_number number;
    const char *text; /* the constant: a string's bytes, or else as it was typed */
    uint8_t if_true, if_false;
    size_t field_offset, constant_offset; /* in the filter's text */
};

struct filter {
    const char *text; /* as it was typed */
    LIST(struct filter_test) tests;
};

enum filter_verdict {
    FILTER_PASSES,
    FILTER_FAILS,
    FILTER_UNREADABLE, /* it fails, and a value that was compared could not be read */
    FILTER_UNDECIDED,  /* it depends on a field that an open call does not have yet */
};

/* The filter and all that it points to are in `arena`. NULL for a mistake, which is pointed at. */
const struct filter *filter_parse(const char *text, struct arena *arena, struct error *error);
/* Fails with a usage error, under which the filter's `text` is shown with a mark at `offset`. */
bool filter_blame(struct error *error, const char *text, size_t offset, const char *format, ...)
    PRINTF_LIKE(4);
/* `value` as a constant that filter_parse reads back. The caller frees it. */
char *filter_quote(const struct value *value);

/* Whether two names of fields are the same, with `->` taken for `.`. */
bool filter_same_field(const char *a, const char *b);
/* An enumerator's name without its type: `Big` for `Kind::Big`. */
const char *filter_unqualified(const char *name);
/* A field that is not in `fields` is still to come if the call `is_open`, and otherwise null. */
enum filter_verdict filter_judge(const struct filter *filter, const struct fields *fields,
                                 bool is_open);
