#include "cli/rules/conditions.h"

#include "cli/rules/syntax.h"

#include <string.h>

/* Whether this `=` can be a part of a C++ name such as `operator==` or `operator<<=`. */
static bool is_in_operator(const char *text, const char *equals)
{
    while (equals > text && strchr("=<>!+-*/%&|^ ", equals[-1]))
        equals--;
    size_t length = strlen("operator");
    return (size_t)(equals - text) >= length && strncmp(equals - length, "operator", length) == 0;
}

bool where_parse_option(struct probe_rule *rule, const char *text, struct arena *arena,
                        struct error *error)
{
    const char *equals = strchr(text, '=');
    while (equals && is_in_operator(text, equals) && !filter_parse(equals + 1, arena, NULL) &&
           strchr(equals + 1, '='))
        equals = strchr(equals + 1, '=');
    if (!equals || equals == text || equals[1] == '=' ||
        (strchr("!<>^", equals[-1]) && equals[1] == ' '))
        return error_usage(error, "expected PROBE=CONDITION, as in 'read=fd == 3'");
    rule->probe = syntax_trim(arena, text, (size_t)(equals - text));
    rule->where = filter_parse(equals + 1 + strspn(equals + 1, " "), arena, error);
    return rule->where != NULL;
}

const char *where_describe(const struct filter *filter, struct arena *arena)
{
    if (!filter)
        return NULL;
    /* A preset's line would end at these, which can only be in a string. */
    char *text = (char *)syntax_escape(arena, filter->text, ";#");
    char quote = 0;
    for (char *at = text; *at; at++) {
        if (quote && *at == '\\')
            at++;
        else if (quote ? *at == quote : strchr("\"'", *at) != NULL)
            quote = (char)(quote ? 0 : *at);
        else if (!quote && strchr("\t\r\n", *at))
            *at = ' ';
    }
    return text;
}
