/* A glob, tried against each form in which a person may know a function's name. */
#pragma once

#include "collectors/symbols/image.h"

struct pattern {
    const char *glob;
    char *required; /* text that even the mangled form of a matching name must hold, or NULL */
    bool has_wildcard;
    bool has_parameters;
};

/* `glob` must outlive the pattern. */
void pattern_init(struct pattern *pattern, const char *glob);
void pattern_finish(struct pattern *pattern);

enum pattern_fit {
    FIT_NONE,
    FIT_SUFFIX, /* only with the compiler's suffix: "parse.part.0" */
    FIT_NAME,
};

enum pattern_fit pattern_fit(const struct pattern *pattern, const char *name);
/* The best fit among the symbol's names, and in `name` the first that has it. */
enum pattern_fit pattern_fit_symbol(const struct pattern *pattern, const struct symbol *symbol,
                                    const char **name);
