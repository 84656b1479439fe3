#include "collectors/assembly/method_match.h"

#include "collectors/assembly/method_labels.h"
#include "collectors/symbols/managed_names.h"

#include <ctype.h>
#include <strings.h>

bool methods_are_sought_in(const char *assembly_name, const struct probe *probe)
{
    if (probe->kind != PROBE_NAME || probe->table)
        return false;
    if (!probe->module)
        return !assembly_name_is_framework(assembly_name) ||
               (strchr(probe->pattern, '.') && !strchr("*?", probe->pattern[0]));
    char *module = xstrdup(basename(probe->module));
    char *suffix = strrchr(module, '.');
    if (suffix && strcasecmp(suffix, ".dll") == 0)
        *suffix = '\0';
    bool fits = text_glob(module, assembly_name) || strcasecmp(module, assembly_name) == 0;
    free(module);
    return fits;
}

bool probe_looks_managed(const struct probe *probe)
{
    if (probe->kind != PROBE_NAME || strstr(probe->pattern, "::"))
        return false;
    if (probe->module)
        return !text_glob("lib*", basename(probe->module)) && !strstr(probe->module, ".so");
    return strchr(probe->pattern, '.') || isupper((unsigned char)probe->pattern[0]);
}

struct matcher {
    const struct assembly *assembly;
    char *name;       /* a glob */
    char *plain_name; /* the same, without a label's <T> or #2 */
    char *parameters; /* a glob with its brackets and without spaces, or NULL */
    bool allows_short_names;
};

static char *without_spaces(char *text)
{
    char *next = text;
    for (const char *at = text; *at; at++)
        if (*at != ' ')
            *next++ = *at;
    *next = '\0';
    return text;
}

static char *without_label_marks(const char *name)
{
    char *plain = xcalloc(strlen(name) + 1, 1);
    size_t depth = 0;
    for (char *next = plain; *name && *name != '#' && !text_glob("\\\\#*", name); name++) {
        depth += *name == '<';
        if (!depth)
            *next++ = *name;
        depth -= depth && *name == '>';
    }
    return plain;
}

static bool name_fits(const struct matcher *matcher, const char *pattern, const char *name)
{
    if (text_glob(pattern, name))
        return true;
    for (const char *dot = name; matcher->allows_short_names && (dot = strchr(dot, '.')); dot++)
        if (strcmp(pattern, dot + 1) == 0)
            return true;
    return false;
}

/* The name of an accessor's property or event, or of a constructor's type; otherwise NULL. */
static char *other_name(const struct metadata *metadata, uint32_t method, const char *type_name)
{
    if (!(metadata_number(metadata, method, METHOD_FLAGS) & METHOD_IS_SPECIAL))
        return NULL;
    const char *own = member_name(metadata, method);
    if (strcmp(own, ".ctor") == 0)
        return managed_method_name(type_name,
                                   type_own_name(metadata, member_owner(metadata, method)));
    bool is_accessor =
        text_glob("?et_*", own) || text_glob("add_*", own) || text_glob("remove_*", own);
    return is_accessor ? managed_method_name(type_name, strchr(own, '_') + 1) : NULL;
}

static bool parameters_fit(const struct matcher *matcher, uint32_t method)
{
    bool fits = !matcher->parameters;
    for (int with_names = 0; !fits && with_names < 2; with_names++) {
        char *text = method_parameters_text(matcher->assembly, method, with_names);
        fits = text_glob(matcher->parameters, without_spaces(text));
        free(text);
    }
    return fits;
}

static bool is_named(const struct matcher *matcher, uint32_t method, const char *type_name,
                     const char *name)
{
    if (name_fits(matcher, matcher->name, name))
        return true;
    /* A wildcard that fits the other name mostly fits the first, and otherwise surprises. */
    char *other = strchr(matcher->name, '*')
                      ? NULL
                      : other_name(&matcher->assembly->metadata, method, type_name);
    bool fits = other && name_fits(matcher, matcher->name, other);
    free(other);
    return fits;
}

static bool is_labelled(const struct matcher *matcher, uint32_t method, const char *name)
{
    if (!strpbrk(matcher->name, "<#"))
        return false;
    char *plain = without_label_marks(name);
    bool may_fit = name_fits(matcher, matcher->plain_name, plain);
    free(plain);
    if (!may_fit)
        return false;
    char *pattern = without_spaces(xstrdup(matcher->name));
    char *const labels[] = {method_label(matcher->assembly, method),
                            method_generic_text(matcher->assembly, method)};
    bool fits = false;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        labels[i][strcspn(labels[i], "(")] = '\0';
        fits |= name_fits(matcher, pattern, without_spaces(labels[i]));
        free(labels[i]);
    }
    free(pattern);
    return fits;
}

/* Parse(string) is the label of one method, so it does not also mean Parse<T>(string). */
static bool is_outranked(const struct matcher *matcher, uint32_t method)
{
    return matcher->parameters && !strchr(matcher->name, '*') &&
           strcmp(matcher->parameters, "(*)") != 0 &&
           method_text_is_taken(matcher->assembly, method);
}

static bool method_fits(const struct matcher *matcher, uint32_t method, const char *type_name,
                        struct nearest *nearest)
{
    const struct assembly *assembly = matcher->assembly;
    char *name = managed_method_name(type_name, member_name(&assembly->metadata, method));
    if (nearest && method_is_written(assembly, method))
        nearest_offer(nearest, "", name);
    bool by_name = is_named(matcher, method, type_name, name);
    bool fits = by_name || is_labelled(matcher, method, name);
    free(name);
    return fits && method_is_written(assembly, method) && parameters_fit(matcher, method) &&
           !(by_name && is_outranked(matcher, method));
}

static void match_all(const struct matcher *matcher, struct methods *methods,
                      struct nearest *nearest)
{
    const struct metadata *metadata = &matcher->assembly->metadata;
    uint32_t done = 0; /* damaged lists may overlap */
    tokens_each(type, metadata_all(metadata, TABLE_TYPE)) {
        char *type_name = type_full_name(metadata, type);
        struct tokens list = metadata_list(metadata, type, TYPE_METHODS);
        list.first = MAX(list.first, done);
        done = MAX(list.end, done);
        tokens_each(method, list)
            if (method_fits(matcher, method, type_name, nearest))
                vec_push(methods, method_at(matcher->assembly, method));
        free(type_name);
    }
}

/* In (int*) and (int?), the marks are wildcards only if no method has such types. */
static bool match_literally(struct matcher matcher, struct methods *methods)
{
    if (!matcher.parameters || !strpbrk(matcher.parameters, "*?"))
        return false;
    const char *glob = matcher.parameters;
    matcher.parameters = xcalloc(strlen(glob) + 1, 2);
    for (char *next = matcher.parameters; *glob; *next++ = *glob++)
        if (*glob == '\\' && glob[1])
            *next++ = *glob++;
        else if (strchr("*?", *glob))
            *next++ = '\\';
    size_t before = methods->count;
    match_all(&matcher, methods, NULL);
    free(matcher.parameters);
    return methods->count > before;
}

void methods_match(const struct assembly *assembly, const struct probe *probe,
                   struct methods *methods, struct nearest *nearest)
{
    if (!methods_are_sought_in(assembly->name, probe))
        return;
    const char *bracket = strchr(probe->pattern, '(');
    struct matcher matcher = {
        .assembly = assembly,
        .name = xstrndup(probe->pattern, strcspn(probe->pattern, "(")),
        .parameters = bracket ? without_spaces(xstrdup(bracket)) : NULL,
        .allows_short_names = probe->module || !assembly_name_is_framework(assembly->name),
    };
    matcher.plain_name = without_label_marks(matcher.name);
    if (!match_literally(matcher, methods))
        match_all(&matcher, methods, nearest);
    free(matcher.name);
    free(matcher.plain_name);
    free(matcher.parameters);
}
