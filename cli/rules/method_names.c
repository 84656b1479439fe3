#include "cli/rules/method_names.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Without a wildcard, it may leave out the namespace and the type. */
static bool name_fits(const char *pattern, const char *name)
{
    bool fits = text_glob(pattern, name);
    for (const char *dot = name; !fits && !strchr(pattern, '*') && (dot = strchr(dot, '.')); dot++)
        fits = text_glob(pattern, dot + 1);
    return fits;
}

/* Shop.Orders.Total for Shop.Orders.get_Total, and Shop.Orders.Orders for Shop.Orders..ctor. */
static char *other_name(const char *name)
{
    const char *own = strrchr(name, '.');
    if (own && text_glob("*..ctor", name)) {
        int length = (int)(own - 1 - name);
        const char *dot = memrchr(name, '.', (size_t)length), *type = dot ? dot + 1 : name;
        return xprintf("%.*s.%.*s", length, name, (int)(own - 1 - type), type);
    }
    if (own &&
        (text_glob(".?et_*", own) || text_glob(".add_*", own) || text_glob(".remove_*", own)))
        return xprintf("%.*s.%s", (int)(own - name), name, strchr(own, '_') + 1);
    return xstrdup(name);
}

/* What comes before the parameters, without spaces, and if asked without type arguments. */
static char *name_of(const char *text, bool keeps_generics)
{
    char *name = xcalloc(strlen(text) + 1, 1);
    size_t depth = 0;
    for (char *next = name; *text && *text != '('; text++) {
        depth += *text == '<';
        if (*text != ' ' && (keeps_generics || !depth))
            *next++ = *text;
        depth -= depth && *text == '>';
    }
    return name;
}

static bool names_fit(const char *pattern, const struct row *row)
{
    char *label = name_of(row->name, true), *name = name_of(row->symbol, true);
    char *wanted = name_of(pattern, strchr(label, '<')), *other = other_name(name);
    bool fits = name_fits(wanted, label) || name_fits(wanted, name) || name_fits(wanted, other);
    char *const parts[] = {label, name, wanted, other};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
    return fits;
}

/* Both start with their brackets. The pattern may give each parameter's name after its type. */
static bool parameters_fit(const char *pattern, const char *types)
{
    while (*types) {
        const char *start = pattern;
        pattern += strspn(pattern, " ");
        types += strspn(types, " ");
        bool has_name = *start == ' ' && strchr(",)", *types);
        while (has_name && (isalnum((unsigned char)*pattern) || *pattern == '_' || *pattern & 0x80))
            pattern++;
        pattern += *pattern == '\\';
        if (!*types || *pattern++ != *types++)
            return false;
    }
    return !*pattern;
}

bool pattern_names_method(const char *pattern, const struct row *row)
{
    const char *wanted = strchr(pattern, '('), *types = strchr(row->symbol, '(');
    return types && text_glob("*)", types) && names_fit(pattern, row) &&
           (!wanted || text_glob(wanted, types) || parameters_fit(wanted, types));
}
