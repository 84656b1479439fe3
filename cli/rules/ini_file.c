#include "cli/rules/ini_file.h"

#include "base/memory.h"
#include "cli/rules/syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    const char *next;
    size_t longest_line;
    const struct ini_visitor *visitor;
    struct arena *arena;
    struct error *error;
    char *buffer;
    const char *line; /* in `buffer`: the present line */
    int number;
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

static bool take_pair(struct reader *reader)
{
    const char *line = reader->line;
    const char *separator = strpbrk(line, "=:");
    if (!separator || strncmp(separator, "::", 2) == 0)
        return error_usage(reader->error, "expected KEY = VALUE, such as 'probe = %.60s'", line);
    char *key =
        arena_strdup(reader->arena, syntax_trim(reader->arena, line, (size_t)(separator - line)));
    for (char *letter = key; *letter; letter++)
        *letter = strchr("_ ", *letter) ? '-' : (char)tolower((unsigned char)*letter);
    const char *value = syntax_trim(reader->arena, separator + 1, strlen(separator + 1));
    return reader->visitor->pair(reader->visitor->context, key, value, reader->number,
                                 reader->error);
}

bool ini_file_read(const char *text, size_t longest_line, const struct ini_visitor *visitor,
                   struct arena *arena, int *line, struct error *error)
{
    struct reader reader = {
        .next = text,
        .line = "",
        .longest_line = longest_line,
        .visitor = visitor,
        .arena = arena,
        .error = error,
        .buffer = xcalloc(longest_line + 1, 1),
    };
    bool ok = true;
    while (ok && *reader.next) {
        ok = take_line(&reader);
        if (ok && reader.line[0])
            ok = reader.line[0] == '[' ? take_heading(&reader) : take_pair(&reader);
    }
    free(reader.buffer);
    *line = reader.number;
    return ok;
}
