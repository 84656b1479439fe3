/*
 * A preset is a profile in an INI file. It can name no command to run and no file to write, so one
 * from a stranger is safe to use. The shipped ones are compiled in.
 */
#pragma once

#include "cli/rules/profile.h"
#include "cli/rules/syntax.h"

#include <stdio.h>

enum {
    PRESET_MAX_BYTES = 4 << 20,
    PRESET_MAX_LINE_BYTES = 64 << 10,
    PRESET_MAX_RULES = 50000,
    PRESET_MAX_SPANS = 256,
};

struct preset {
    struct profile profile; /* its arena holds the rest too */
    const char *description;
    struct words fits; /* it is offered for a program that any of these PROBEs matches */
};

struct shipped_preset {
    const char *name, *text;
};

/* Ends with {0}. */
extern const struct shipped_preset shipped_presets[];

/* `name` is a shipped preset or a file. The caller finishes `preset`, also after a failure. */
bool preset_load(struct preset *preset, const char *name, struct error *error);
/* The same for UTF-8 text. Errors start with "FILE:LINE: ". */
bool preset_parse(struct preset *preset, const char *text, const char *file, struct error *error);
void preset_finish(struct preset *preset);

/* A file_writer whose context is a `const struct profile *`. */
bool preset_write(FILE *stream, const void *profile, struct error *error);
