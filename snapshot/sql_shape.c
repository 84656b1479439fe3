#include "snapshot/sql_shape.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || (unsigned char)letter > 127 || letter == '_' ||
           letter == '$';
}

static const char *past(const char *text, const char *closing, size_t length)
{
    const char *found = memmem(text, strlen(text), closing, length);
    return found ? found + length : strchr(text, '\0');
}

static const char *past_string(const char *text)
{
    for (text++; *text; text++) {
        if (text[1] && (*text == '\\' || (*text == '\'' && text[1] == '\'')))
            text++;
        else if (*text == '\'')
            return text + 1;
    }
    return text;
}

static const char *past_number(const char *text)
{
    while (is_in_word(*text) || *text == '.' ||
           (*text && strchr("+-", *text) && tolower((unsigned char)text[-1]) == 'e'))
        text++;
    return text;
}

/* The end of the literal at `text`, or NULL. `previous` is the last character that is no space. */
static const char *past_literal(const char *text, char previous)
{
    bool has_sign = *text == '-' && (!previous || strchr("(,=<>+-*/", previous));
    const char *digits = text + has_sign;
    if (isdigit((unsigned char)digits[*digits == '.']))
        return past_number(digits);
    if (*text == '\'' || (strchr("bBeEnNxX", *text) && text[1] == '\''))
        return past_string(strchr(text, '\''));
    /* PostgreSQL's $tag$text$tag$ */
    size_t tag = 1;
    while (*text == '$' && (isalpha((unsigned char)text[tag]) || text[tag] == '_'))
        tag++;
    if (*text == '$' && text[tag] == '$')
        return past(text + tag + 1, text, tag + 1);
    return *text == '?' ? text + 1 : NULL;
}

static const char *past_space(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text))
            text++;
        else if (strncmp(text, "--", 2) == 0)
            text = past(text, "\n", 1);
        else if (strncmp(text, "/*", 2) == 0)
            text = past(text + 2, "*/", 2);
        else
            return text;
    }
}

static const char *past_token(const char *text)
{
    if (*text == '"' || *text == '`')
        return past(text + 1, text, 1);
    if (!is_in_word(*text))
        return text + 1;
    while (is_in_word(*text))
        text++;
    return text;
}

/* If the shape ends in `item`, a comma and `item` again, drops the last two. Returns its end. */
static char *fold(const char *shape, char *end, const char *item)
{
    size_t length = strlen(item);
    if ((size_t)(end - shape) <= 2 * length || memcmp(end - length, item, length) != 0)
        return end;
    char *before = end - length;
    before -= before[-1] == ' ';
    if (before[-1] != ',')
        return end;
    before--;
    before -= before > shape && before[-1] == ' ';
    bool repeats = (size_t)(before - shape) >= length && memcmp(before - length, item, length) == 0;
    return repeats ? before : end;
}

char *sql_shape(const char *statement)
{
    char *shape = xcalloc(strlen(statement) + 1, 1);
    char *end = shape;
    for (const char *at = statement, *token; *(token = past_space(at));) {
        char previous = *(end > shape ? end - 1 : "");
        if (previous && token > at)
            *end++ = ' ';
        if ((at = past_literal(token, previous))) {
            *end++ = '?';
        } else {
            at = past_token(token);
            end = mempcpy(end, token, (size_t)(at - token));
        }
        end = fold(shape, fold(shape, end, "?"), "(?)");
    }
    *end = '\0';
    return shape;
}
