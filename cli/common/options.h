/*
 * Table-driven command lines. A command declares its options once; parsing, `--help` and the
 * suggestions for a mistyped option all come from that table. Options may stand anywhere among the
 * other arguments, as `--name value`, `--name=value`, `-n value` or `-nvalue`.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdio.h>

/* A table of these ends with {0}. An entry with only `help` is a heading in the help text. */
struct option_spec {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* "FILE"; "[=N]" for one that may be left out; NULL if it takes none */
    const char *help;  /* NULL keeps it out of the help text */
};

enum {
    OPTIONS_MAX_TABLES = 8
};

struct option_use {
    const struct option_spec *spec;
    const char *value; /* NULL if there is none */
};

/* Its strings are those of argv. */
struct arguments {
    VEC(struct option_use) options; /* in the order given */
    VEC(const char *) words;        /* what is no option, and all that follows `--` */
    size_t words_before_dashes;     /* words.count if there is no `--` */
    bool has_dashes;
    bool wants_help;
};

/* `tables` ends with NULL, and so does `argv`, which holds no program or command name. The caller
 * finishes `arguments`, also after a failure. */
bool arguments_parse(struct arguments *arguments, const struct option_spec *const *tables,
                     char *const *argv, struct error *error);
void arguments_finish(struct arguments *arguments);

bool arguments_has(const struct arguments *arguments, const char *name);
/* The value given last, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);
bool option_is(const struct option_use *use, const char *name);

/* `most_used` names the options that come first, and ends with NULL. It may be NULL. */
void options_print_help(FILE *stream, const struct option_spec *const *tables,
                        const char *const *most_used);
