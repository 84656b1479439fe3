#include "cli/rules/syntax.h"

#include "base/clock.h"
#include "base/units.h"
#include "collectors/rows/selection.h"
#include "collectors/symbols/match.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

const char *syntax_trim(struct arena *arena, const char *text, size_t length)
{
    for (; length > 0 && isspace((unsigned char)text[0]); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= 2 && (text[0] == '"' || text[0] == '\'') &&
        memchr(text + 1, text[0], length - 1) == text + length - 1)
        return arena_strndup(arena, text + 1, length - 2);
    return arena_strndup(arena, text, length);
}

/* The brackets of `operator<<` and `operator>` open and close nothing. */
static size_t operator_length(const char *text)
{
    size_t word = strlen("operator");
    if (strncmp(text, "operator", word) != 0 || !strchr("<>", text[word]) || !text[word])
        return 0;
    return word + 1 + (text[word + 1] == text[word]);
}

void syntax_split(struct arena *arena, const char *text, const char *separator,
                  struct words *pieces)
{
    size_t separator_length = strlen(separator);
    size_t depth = 0;
    const char *start = text;
    while (*text) {
        if (depth == 0 && strncmp(text, separator, separator_length) == 0) {
            vec_push(pieces, syntax_trim(arena, start, (size_t)(text - start)));
            start = text += separator_length;
        } else if (text[1] && (text[0] == '\\' || strncmp(text, "->", 2) == 0)) {
            text += 2;
        } else if (operator_length(text)) {
            text += operator_length(text);
        } else {
            if (strchr("<([{", *text))
                depth++;
            else if (depth > 0 && strchr(">)]}", *text))
                depth--;
            text++;
        }
    }
    vec_push(pieces, syntax_trim(arena, start, (size_t)(text - start)));
}

bool syntax_cut(struct arena *arena, const char *text, const char *at, const char **left,
                const char **right)
{
    if (!at)
        return false;
    *left = syntax_trim(arena, text, (size_t)(at - text));
    *right = syntax_trim(arena, at + 1, strlen(at + 1));
    return **left && **right;
}

const char *syntax_escape(struct arena *arena, const char *text, const char *special)
{
    char *escaped = arena_new(arena, char, 2 * strlen(text) + 1);
    for (char *next = escaped; *text; text++) {
        if (*text == '\\' && text[1])
            *next++ = *text++;
        else if (strchr(special, *text))
            *next++ = '\\';
        *next++ = *text;
    }
    return escaped;
}

bool syntax_check_probe(const char *probe, struct error *error)
{
    struct probe parsed;
    if (!probe_parse(&parsed, probe, error))
        return false;
    probe_finish(&parsed);
    return true;
}

bool syntax_is_event(const char *probe)
{
    struct probe parsed;
    if (!probe_parse(&parsed, probe, NULL))
        return false;
    bool is_event = parsed.kind == PROBE_LINE || parsed.kind == PROBE_EVENT ||
                    parsed.kind == PROBE_SOURCE_EVENT;
    probe_finish(&parsed);
    return is_event;
}

bool syntax_parse_time(const char *text, int64_t *ns, struct error *error)
{
    if (!units_parse_duration(text, ns, error))
        return false;
    return *ns > 0 || error_usage(error, "the time must be above zero");
}

const char *syntax_format_time(struct arena *arena, int64_t ns)
{
    if (ns % NS_PER_S == 0)
        return arena_printf(arena, "%" PRId64 "s", ns / NS_PER_S);
    if (ns % NS_PER_MS == 0)
        return arena_printf(arena, "%" PRId64 "ms", ns / NS_PER_MS);
    if (ns % NS_PER_US == 0)
        return arena_printf(arena, "%" PRId64 "us", ns / NS_PER_US);
    return arena_printf(arena, "%" PRId64 "ns", ns);
}

bool syntax_parse_stuck(const char *text, int64_t *ns, struct error *error)
{
    *ns = STUCK_NEVER;
    return strcasecmp(text, "never") == 0 || syntax_parse_time(text, ns, error);
}
