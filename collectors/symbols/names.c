#include "collectors/symbols/names.h"

#include "base/memory.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* libiberty declares allocators with the names of ours. The demanglers used here call none. */
#define xcalloc libiberty_xcalloc
#define xrealloc libiberty_xrealloc
#define xstrdup libiberty_xstrdup
#define xstrndup libiberty_xstrndup
#include <libiberty/demangle.h>
#undef xcalloc
#undef xrealloc
#undef xstrdup
#undef xstrndup

enum {
    /* libiberty takes stack in proportion to a C++ name, and refuses longer ones. */
    MAX_CXX_BYTES = DEMANGLE_RECURSION_LIMIT / 2,
    MAX_RUST_BYTES = 4096,
    MAX_DEMANGLED_BYTES = 8192,
};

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

size_t name_base_length(const char *symbol)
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

struct output {
    jmp_buf full;
    size_t length;
    char text[MAX_DEMANGLED_BYTES];
};

/* Back references let a short name stand for gigabytes of text, and libiberty offers no way to stop
 * but to jump out. */
static void collect(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (length >= sizeof output->text - output->length)
        longjmp(output->full, 1);
    if (length)
        memcpy(output->text + output->length, text, length);
    output->length += length;
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static bool run_demangler(demangler *demangle, const char *name, int options, struct output *output)
{
    output->length = 0;
    if (setjmp(output->full))
        return false;
    return demangle(name, options, collect, output) && output->length;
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

static char *demangle(const char *symbol, int options)
{
    size_t length = name_base_length(symbol);
    char *base = xstrndup(symbol, length);
    if (!name_is_mangled(base))
        return base;
    struct output output;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    bool done = length <= MAX_RUST_BYTES && run_demangler(rust_demangle_callback, base, 0, &output);
    if (!done && (length <= MAX_CXX_BYTES || !(options & DMGL_PARAMS))) {
        /* Without parameters only the head is parsed, and that of a long name often fits. */
        char *head = xstrndup(base, MIN(length, MAX_CXX_BYTES));
        done = run_demangler(cplus_demangle_v3_callback, head, options, &output);
        free(head);
    }
    if (!done)
        return base;
    free(base);
    char *name = xstrndup(output.text, output.length);
    drop_abi_tags(name);
    return name;
}

char *name_for_display(const char *symbol)
{
    return demangle(symbol, DMGL_RET_DROP);
}

char *name_with_parameters(const char *symbol)
{
    return demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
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
        else if (*in == '<' || *in == '[') {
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
