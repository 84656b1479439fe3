#include "collectors/symbols/managed_names.h"

#include "base/vec.h"

#include <string.h>

enum {
    DEEPEST_NESTING = 8 /* of lambdas and local functions in one made-up name */
};

struct letters VEC_OF(char);

static void add_part(struct letters *name, const char *part, size_t length)
{
    if (name->count && length)
        vec_push(name, '.');
    for (size_t i = 0; i < length; i++)
        vec_push(name, part[i]);
}

/* The `>` that closes the `<` at the start, or NULL. */
static char *closing_bracket(char *text)
{
    for (size_t depth = 0; *text && (depth || *text == '<'); text++) {
        depth += *text == '<';
        if (*text == '>' && --depth == 0)
            return text;
    }
    return NULL;
}

/* A made-up name is <ORIGINAL>, a letter for its kind, and numbers. Returns that letter, or 0. */
static char add_original(struct letters *name, char *part, int depth)
{
    char *end = depth < DEEPEST_NESTING ? closing_bracket(part) : NULL;
    if (!end || !end[1] || !strchr("bcdg$", end[1])) {
        add_part(name, part, strlen(part));
        return 0;
    }
    *end = '\0';
    add_original(name, part + 1, depth + 1);
    if (end[1] == 'b')
        add_part(name, "lambda", strlen("lambda"));
    if (strncmp(end + 1, "g__", 3) == 0)
        add_part(name, end + 4, strcspn(end + 4, "|"));
    return end[1];
}

static char *without_type_arguments(const char *text)
{
    char *plain = xcalloc(strlen(text) + 1, 1);
    size_t depth = 0;
    for (char *next = plain; *text; text++) {
        if (*text == '[')
            depth++;
        else if (*text == ']' && depth)
            depth--;
        else if (*text == '`')
            text += strspn(text + 1, "0123456789");
        else if (!depth)
            *next++ = *text;
    }
    return plain;
}

char *managed_method_name(const char *type, const char *method)
{
    struct letters name = {0};
    char *types = without_type_arguments(type);
    char *own = without_type_arguments(method);
    char kind = 0;
    for (char *rest = types, *part; (part = strsep(&rest, "+"));)
        kind = add_original(&name, part, 0);
    if (kind != 'd' || strcmp(own, "MoveNext") != 0)
        add_original(&name, own, 0);
    vec_push(&name, '\0');
    free(own);
    free(types);
    return name.items;
}
