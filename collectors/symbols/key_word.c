#include "collectors/symbols/key_word.h"

#include "base/memory.h"
#include "collectors/symbols/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define OPERATOR "operator"

bool is_word_character(uint8_t character)
{
    return isalnum(character) || character == '_' || character == '$' || character >= 0x80;
}

/* Go's "main.(*T).Method" has no parameters. */
static void cut_parameters(char *name)
{
    char *at = strrchr(name, ')');
    if (!at || strpbrk(at, ":."))
        return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth) {
            *at = '\0';
            return;
        }
    }
}

static bool is_operator(const char *name)
{
    for (const char *at = name; (at = strstr(at, OPERATOR)); at++)
        if ((at == name || !is_word_character(at[-1])) && !is_word_character(at[strlen(OPERATOR)]))
            return true;
    return false;
}

static struct key_word last_word(const char *name)
{
    size_t end = strlen(name);
    while (end && !is_word_character(name[end - 1]))
        end--;
    size_t start = end;
    while (start && is_word_character(name[start - 1]))
        start--;
    if (start == end)
        return (struct key_word){0};
    return (struct key_word){
        .text = xstrndup(name + start, end - start),
        .length = end - start,
        .is_start = !start || !strchr("*?\\", name[start - 1]),
        .is_end = !name[end],
    };
}

struct key_word key_word_of_glob(const char *glob)
{
    char *name = name_for_display(glob);
    struct key_word word = {0};
    name_simplify(name);
    cut_parameters(name);
    /* Compilers and demanglers spell an operator's type, and a closure, each in their own way. */
    if (is_operator(name))
        word = (struct key_word){xstrdup(OPERATOR), strlen(OPERATOR), .is_start = true};
    else if (!strpbrk(name, "{<>"))
        word = last_word(name);
    free(name);
    return word;
}

bool key_word_is_whole(const struct key_word *word)
{
    return word->is_start && word->is_end;
}

size_t name_next_word(const char **name)
{
    const char *at = *name;
    for (int depth = 0; *at && (depth > 0 || !is_word_character(*at)); at++)
        depth += (*at == '<') - (*at == '>' && depth > 0);
    size_t length = 0;
    while (is_word_character(at[length]))
        length++;
    *name = at;
    return length;
}

bool name_has_word(const char *name, const struct key_word *word)
{
    if (!strstr(name, word->text))
        return false;
    for (size_t length; (length = name_next_word(&name)); name += length)
        if (length == word->length && memcmp(name, word->text, length) == 0)
            return true;
    return false;
}
