#include "cli/common/options.h"

#include "cli/common/suggest.h"

#include <string.h>

enum {
    HELP_COLUMN = 30
};

static bool needs_value(const struct option_spec *spec)
{
    return spec->value && strncmp(spec->value, "[=", 2) != 0;
}

static bool ends_table(const struct option_spec *spec)
{
    return !spec->name && !spec->help;
}

static const struct option_spec *find_letter(const struct option_spec *const *tables, char letter)
{
    for (; *tables; tables++)
        for (const struct option_spec *spec = *tables; !ends_table(spec); spec++)
            if (spec->letter == letter)
                return spec;
    return NULL;
}

static const struct option_spec *find_name(const struct option_spec *const *tables,
                                           const char *name, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    suggestion_consider(&nearest, "help");
    for (; *tables; tables++) {
        for (const struct option_spec *spec = *tables; !ends_table(spec); spec++) {
            if (!spec->name)
                continue;
            if (strcmp(spec->name, name) == 0)
                return spec;
            suggestion_consider(&nearest, spec->name);
        }
    }
    if (nearest.best)
        error_usage(error, "unknown option --%s; did you mean --%s?", name, nearest.best);
    else
        error_usage(error, "unknown option --%s; --help lists the options", name);
    return NULL;
}

/* Records `spec`. A value that it lacks is taken from the next argument, and *cursor moves on. */
static bool add_use(struct arguments *arguments, const struct option_spec *spec, const char *value,
                    char *const **cursor, struct error *error)
{
    if (value && !spec->value)
        return error_usage(error, "--%s takes no value", spec->name);
    if (!value && needs_value(spec)) {
        value = (*cursor)[1];
        if (!value || strncmp(value, "--", 2) == 0)
            return error_usage(error, "--%s needs a value: --%s %s", spec->name, spec->name,
                               spec->value);
        (*cursor)++;
    }
    if (value && !*value)
        return error_usage(error, "the value of --%s is empty", spec->name);
    vec_push(&arguments->options, (struct option_use){spec, value});
    return true;
}

static bool parse_long(struct arguments *arguments, const struct option_spec *const *tables,
                       char *const **cursor, struct error *error)
{
    const char *text = **cursor + 2;
    size_t length = strcspn(text, "=");
    char *name = xstrndup(text, length);
    const struct option_spec *spec = find_name(tables, name, error);
    free(name);
    return spec && add_use(arguments, spec, text[length] ? text + length + 1 : NULL, cursor, error);
}

static bool parse_letters(struct arguments *arguments, const struct option_spec *const *tables,
                          char *const **cursor, struct error *error)
{
    const char *word = **cursor;
    if (word[2] && find_name(tables, word + 1, NULL))
        return error_usage(error, "unknown option %s; did you mean -%s?", word, word);
    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_spec *spec = find_letter(tables, *letter);
        if (!spec)
            return error_usage(error, "unknown option -%c; --help lists the options", *letter);
        if (needs_value(spec)) {
            const char *value = letter[1] ? letter + 1 + (letter[1] == '=') : NULL;
            return add_use(arguments, spec, value, cursor, error);
        }
        vec_push(&arguments->options, (struct option_use){spec, NULL});
    }
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct option_spec *const *tables,
                     char *const *argv, struct error *error)
{
    *arguments = (struct arguments){0};
    for (; *argv; argv++) {
        const char *word = *argv;
        if (arguments->has_dashes || word[0] != '-' || !word[1]) {
            vec_push(&arguments->words, word);
            arguments->words_before_dashes += !arguments->has_dashes;
        } else if (strcmp(word, "--") == 0) {
            arguments->has_dashes = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->wants_help = true;
            return true;
        } else if (!(word[1] == '-' ? parse_long : parse_letters)(arguments, tables, &argv,
                                                                  error)) {
            return false;
        }
    }
    return true;
}

void arguments_finish(struct arguments *arguments)
{
    vec_finish(&arguments->options);
    vec_finish(&arguments->words);
}

bool option_is(const struct option_use *use, const char *name)
{
    return strcmp(use->spec->name, name) == 0;
}

static const struct option_use *last_use(const struct arguments *arguments, const char *name)
{
    const struct option_use *last = NULL;
    vec_each(use, &arguments->options)
        if (option_is(use, name))
            last = use;
    return last;
}

bool arguments_has(const struct arguments *arguments, const char *name)
{
    return last_use(arguments, name) != NULL;
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    const struct option_use *use = last_use(arguments, name);
    return use ? use->value : NULL;
}

static void print_option(FILE *stream, const struct option_spec *spec)
{
    int width = spec->letter ? fprintf(stream, "  -%c, ", spec->letter) : fprintf(stream, "      ");
    width += fprintf(stream, "--%s%s%s", spec->name, needs_value(spec) ? " " : "",
                     spec->value ? spec->value : "");
    if (width > HELP_COLUMN - 2) {
        fputc('\n', stream);
        width = 0;
    }
    fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

static bool is_among(const char *name, const char *const *names)
{
    for (; name && names && *names; names++)
        if (strcmp(name, *names) == 0)
            return true;
    return false;
}

void options_print_help(FILE *stream, const struct option_spec *const *tables,
                        const char *const *most_used)
{
    if (most_used)
        fputs("\nMost used:\n", stream);
    for (const char *const *name = most_used; name && *name; name++) {
        const struct option_spec *spec = find_name(tables, *name, NULL);
        if (spec)
            print_option(stream, spec);
    }

    bool has_heading = false;
    for (; *tables; tables++) {
        for (const struct option_spec *spec = *tables; !ends_table(spec); spec++) {
            if (!spec->help || is_among(spec->name, most_used))
                continue;
            if (!spec->name || !has_heading)
                fprintf(stream, "\n%s:\n", spec->name ? "Options" : spec->help);
            has_heading = true;
            if (spec->name)
                print_option(stream, spec);
        }
    }
}
