#include "collectors/arguments/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static size_t name_length(const char *text, bool is_first)
{
    size_t length = 0;
    for (;;) {
        unsigned char letter = (unsigned char)text[length];
        if (is_first && letter == ':' && text[length + 1] == ':')
            length += 2;
        else if (isalnum(letter) || letter == '_' || letter == '$' || letter >= 0x80 ||
                 (is_first && length && letter == '/'))
            length++;
        else
            return length;
    }
}

static bool take_name(struct path_part *part, const char **rest, bool is_first, struct error *error)
{
    size_t length = name_length(*rest, is_first);
    if (!length || (is_first && isdigit((unsigned char)**rest)))
        return **rest ? error_usage(error, "expected a name at '%s'", *rest)
                      : error_usage(error, "expected a name at its end");
    memcpy(part->name, *rest, length);
    part->name[length] = '\0';
    *rest += length;
    if (!is_first && strncmp(*rest, "()", 2) == 0)
        *rest += 2;
    return true;
}

static bool take_index(struct path_part *part, const char **rest, struct error *error)
{
    char *end = NULL;
    unsigned long long index = strtoull(*rest + 1, &end, 10);
    if (!isdigit((unsigned char)(*rest)[1]) || *end != ']' || index > INT32_MAX)
        return error_usage(error, "an index is a constant number from 0, as in items[2]");
    *part = (struct path_part){.index = (uint32_t)index};
    *rest = end + 1;
    return true;
}

static bool take_part(struct path_part *part, const char **rest, struct error *error)
{
    if (**rest == '[')
        return take_index(part, rest, error);
    if (**rest != '.' && strncmp(*rest, "->", 2) != 0)
        return error_usage(error, "unexpected '%s'", *rest);
    *rest += **rest == '.' ? 1 : 2;
    return take_name(part, rest, false, error);
}

bool path_parse(struct path *path, const char *text, struct error *error)
{
    path->text = text;
    path->count = 0;
    if (strlen(text) > PATH_MAX_BYTES)
        return error_usage(error, "a path has at most %d characters", PATH_MAX_BYTES);
    if (*text == '*' && text[1])
        return error_usage(error, "write %s[0] for what a pointer points to", text + 1);
    const char *rest = text;
    do {
        if (path->count == PATH_MAX_PARTS)
            return error_usage(error, "a path has at most %d parts", PATH_MAX_PARTS);
        struct path_part *part = &path->items[path->count];
        if (!(path->count++ ? take_part(part, &rest, error) : take_name(part, &rest, true, error)))
            return false;
        part->end = (int)(rest - text);
    } while (*rest);
    return true;
}
