#include "collectors/symbols/names.h"

#include "base/memory.h"
#include "collectors/symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

bool name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

/* Go's names hold dots too, so a word counts only in the form that compilers write it. */
static bool is_suffix_word(const char *word, size_t length, bool numbered)
{
    static const char *const numbered_words[] = {"isra", "constprop", "part",   "lto_priv",
                                                 "llvm", "clone",     "__uniq", "specialized"};
    for (size_t i = 0; numbered && i < COUNT_OF(numbered_words); i++)
        if (is_word(word, length, numbered_words[i]))
            return true;
    return is_word(word, length, "cold") || is_word(word, length, "localalias") ||
           is_word(word, length, "abi0");
}

static size_t length_before_suffixes(const char *symbol)
{
    size_t base = strlen(symbol);
    bool numbered = false;
    for (size_t end = base;;) {
        const char *dot = memrchr(symbol, '.', end);
        if (!dot || dot == symbol)
            return base;
        size_t length = (size_t)(symbol + end - dot) - 1;
        end = (size_t)(dot - symbol);
        bool is_number = length && strspn(dot + 1, "0123456789") == length;
        if (!is_number && !is_suffix_word(dot + 1, length, numbered))
            return base;
        if (!is_number)
            base = end;
        numbered = is_number;
    }
}

size_t name_base_length(const char *symbol)
{
    size_t length = length_before_suffixes(symbol);
    /* A function of Go may well be called "cold". */
    if (strcmp(symbol + length, ".cold") == 0 && !name_is_mangled(symbol) &&
        (is_word(symbol, length, "main") || strcspn(symbol, "./") < length))
        return strlen(symbol);
    /* Link-time optimisation and nested functions give "parse.12". In Go, a package comes first. */
    size_t plain = strcspn(symbol, ".");
    if (plain && plain + 1 < length &&
        plain + 1 + strspn(symbol + plain + 1, "0123456789.") >= length)
        return plain;
    return length;
}

static void cut(char *at, size_t length)
{
    memmove(at, at + length, strlen(at + length) + 1);
}

static void drop_abi_tags(char *name)
{
    for (char *tag = name; (tag = strstr(tag, "[abi:")) && strchr(tag, ']');)
        cut(tag, strcspn(tag, "]") + 1);
}

static char *readable(const char *symbol, bool with_parameters)
{
    char *base = xstrndup(symbol, name_base_length(symbol));
    char *name = name_is_mangled(base) ? demangle(base, with_parameters) : NULL;
    if (!name)
        return base;
    free(base);
    drop_abi_tags(name);
    return name;
}

char *name_for_display(const char *symbol)
{
    return readable(symbol, false);
}

char *name_with_parameters(const char *symbol)
{
    return readable(symbol, true);
}

/* The length of the bracketed group that starts `text`; 0 if it does not close. */
static size_t group_length(const char *text)
{
    size_t depth = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '<' || *at == '[')
            depth++;
        else if ((*at == ']' || (*at == '>' && at[-1] != '-')) && --depth == 0)
            return (size_t)(at - text) + 1;
    }
    return 0;
}

/* Rust writes a method as "<Type>::method" or "<Type as Trait>::method". */
static void unwrap_rust_type(char *name)
{
    size_t length = name[0] == '<' ? group_length(name) : 0;
    if (!length)
        return;
    const char *trait = memmem(name, length, " as ", strlen(" as "));
    size_t type_end = trait ? (size_t)(trait - name) : length - 1;
    cut(name + type_end, length - type_end);
    cut(name, 1);
}

void name_simplify(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::", operator[] = "operator";
    unwrap_rust_type(name);
    char *out = name;
    for (const char *in = name; *in;) {
        size_t skipped = 0, kept = 1;
        if (strncmp(in, operator, strlen(operator)) == 0)
            kept = strlen(operator) + strspn(in + strlen(operator), "<=>[]-");
        else if (strncmp(in, anonymous, strlen(anonymous)) == 0)
            skipped = strlen(anonymous);
        else if (strncmp(in, "::<", 3) == 0 || strncmp(in, " <", 2) == 0)
            skipped = strcspn(in, "<");
        else if (*in == '<' || (*in == '[' && in[1] != ']')) {
            skipped = group_length(in);
            kept = skipped ? 0 : strlen(in);
        }
        if (skipped) {
            in += skipped;
            continue;
        }
        memmove(out, in, kept);
        out += kept;
        in += kept;
    }
    *out = '\0';
}
