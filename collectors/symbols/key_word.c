#include "collectors/symbols/key_word.h"

#include "base/memory.h"
#include "base/text.h"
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

/* Compilers and demanglers spell an operator's type, and a closure, each in their own way. */
static bool cut_loose_ending(char *name)
{
    char *loose = strpbrk(name, "{<>");
    if (!loose && (text_glob("*operator new", name) || text_glob("*operator delete", name)))
        return false;
    for (char *at = name; (at = strstr(at, OPERATOR)) && (!loose || at < loose); at++)
        if ((at == name || !is_word_character(at[-1])) && !is_word_character(at[strlen(OPERATOR)]))
            loose = at;
    if (loose)
        *loose = '\0';
    return loose != NULL;
}

static bool is_boundary(char character)
{
    return !character || !strchr("*?\\", character);
}

struct key_words key_words_of_glob(const char *glob)
{
    char *name = name_for_display(glob);
    struct key_words words = {0};
    name_simplify(name);
    cut_parameters(name);
    if (text_glob("*operator *[]", name))
        *strrchr(name, '[') = '\0';
    bool is_cut = cut_loose_ending(name);
    /* Not a name but a description: "non-virtual thunk to f". */
    const char *space = strrchr(name, ' ');
    if (space && (size_t)(space - name) < strcspn(name, "("))
        memmove(name, space + 1, strlen(space));
    /* What is left of parameters is of an outer function, and a unit need not spell their types. */
    size_t end = strlen(name), parameters = strcspn(name, "(");
    for (size_t start = end; words.count < MAX_KEY_WORDS && end; end = start) {
        while (start && is_word_character(name[start - 1]))
            start--;
        if (start == end) {
            start--;
            continue;
        }
        struct key_word word = {.length = end - start,
                                .is_start = !start || is_boundary(name[start - 1]),
                                .is_end = is_boundary(name[end])};
        bool is_own_name = !is_cut && !name[end] && word.is_start;
        /* A demangler makes up names such as "$_0". */
        if (!is_own_name && ((start > parameters && name[end]) || name[start] == '$'))
            continue;
        word.text = xstrndup(name + start, word.length);
        words.items[words.count++] = word;
        words.has_own_name |= is_own_name;
    }
    free(name);
    return words;
}

void key_words_finish(struct key_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i].text);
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
