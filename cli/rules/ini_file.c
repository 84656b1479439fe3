#include "cli/rules/ini_file.h"

#include "base/memory.h"
#include "cli/rules/syntax.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    const char *next;
    size_t longest_line;
    const struct ini_visitor *visitor;
    struct arena *arena;
    struct error *error;
    char *buffer;
    const char *line; /* in `buffer`: the whole of the line that inih has seen the start of */
    int number;
    bool awaits_pair, failed;
};

/* Text pasted from a web page or a word processor has these in place of spaces and quotes. */
static size_t plain_character(const char *text, char *plain)
{
    static const struct {
        const char *fancy;
        char plain;
    } replacements[] = {
        {"\u00a0", ' '}, {"\u202f", ' '},  {"\u200b", ' '},  {"\ufeff", ' '}, {"\u201c", '"'},
        {"\u201d", '"'}, {"\u2018", '\''}, {"\u2019", '\''}, {"\t", ' '},     {"\x1a", ' '},
    };
    for (size_t i = 0; i < COUNT_OF(replacements); i++) {
        size_t length = strlen(replacements[i].fancy);
        if (strncmp(text, replacements[i].fancy, length) == 0) {
            *plain = replacements[i].plain;
            return length;
        }
    }
    *plain = *text;
    return 1;
}

/* Copies the next line without its comment and the space around it. */
static bool take_line(struct reader *reader)
{
    size_t length = strcspn(reader->next, "\r\n");
    reader->number++;
    if (length > reader->longest_line)
        return error_usage(reader->error, "the line is longer than %zu bytes",
                           reader->longest_line);
    const char *end = reader->next + length;
    size_t used = 0;
    for (const char *at = reader->next; at < end;) {
        char plain = 0;
        at += plain_character(at, &plain);
        if ((plain == ';' || plain == '#') && (used == 0 || reader->buffer[used - 1] == ' '))
            break;
        reader->buffer[used++] = plain;
    }
    while (used > 0 && reader->buffer[used - 1] == ' ')
        used--;
    reader->buffer[used] = '\0';
    reader->line = reader->buffer + strspn(reader->buffer, " ");
    size_t returns = strspn(end, "\r");
    reader->next = end + (end[returns] == '\n' ? returns + 1 : MIN(returns, 1));
    return true;
}

static bool take_heading(struct reader *reader)
{
    size_t length = strlen(reader->line);
    if (reader->line[length - 1] != ']')
        return error_usage(reader->error, "the section heading does not end with ]");
    const char *heading = syntax_trim(reader->arena, reader->line + 1, length - 2);
    return reader->visitor->section(reader->visitor->context, heading, reader->number,
                                    reader->error);
}

static char *give_line(char *into, int size, void *context)
{
    struct reader *reader = context;
    if (reader->awaits_pair) {
        reader->failed = true;
        error_usage(reader->error, "expected KEY = VALUE, such as 'probe = %.60s'", reader->line);
    }
    if (reader->failed || !*reader->next)
        return NULL;
    reader->failed = !take_line(reader) || (reader->line[0] == '[' && !take_heading(reader));
    if (reader->failed)
        return NULL;
    reader->awaits_pair = reader->line[0] && reader->line[0] != '[';
    /* Half of inih's buffer, so that it never takes the line for the start of a longer one. */
    snprintf(into, (size_t)size, "%.*s\n", size / 2, reader->awaits_pair ? reader->line : "");
    return into;
}

static int take_pair(void *context, const char *section, const char *name, const char *value_start)
{
    (void)section;
    struct reader *reader = context;
    const char *separator = strpbrk(reader->line, "=:");
    if (!value_start || !separator || strncmp(separator, "::", 2) == 0)
        return 0;
    reader->awaits_pair = false;
    char *key = arena_strdup(reader->arena, name);
    for (char *letter = key; *letter; letter++)
        *letter = strchr("_ ", *letter) ? '-' : (char)tolower((unsigned char)*letter);
    const char *value = syntax_trim(reader->arena, separator + 1, strlen(separator + 1));
    reader->failed =
        !reader->visitor->pair(reader->visitor->context, key, value, reader->number, reader->error);
    return !reader->failed;
}

bool ini_file_read(const char *text, size_t longest_line, const struct ini_visitor *visitor,
                   struct arena *arena, int *line, struct error *error)
{
    struct reader reader = {
        .next = text,
        .longest_line = longest_line,
        .visitor = visitor,
        .arena = arena,
        .error = error,
        .buffer = xcalloc(longest_line + 1, 1),
    };
    int result = ini_parse_stream(give_line, &reader, take_pair, &reader);
    free(reader.buffer);
    *line = reader.number;
    return !reader.failed && (result == 0 || error_usage(error, "this is no INI file"));
}
