#include "collectors/assembly/methods.h"

#include "base/table.h"
#include "collectors/symbols/managed_names.h"

#include <ctype.h>
#include <strings.h>

enum {

    MOST_SHOWN_PARAMETERS = 64,
};

static const char *const state_machine_attributes[] = {
    [METHOD_ASYNC] = "AsyncStateMachineAttribute",
    [METHOD_ITERATOR] = "IteratorStateMachineAttribute",
    [METHOD_ASYNC_ITERATOR] = "AsyncIteratorStateMachineAttribute",
};

/* An attribute gives a type as two bytes, a length, and its full name with some marks escaped. */
static char *own_name_in_attribute(struct bytes value)
{
    uint32_t length = 0;
    value = bytes_from(value, 2);
    metadata_take_number(&value, &length);
    value = bytes_slice(value, 0, length);
    char *name = xcalloc(value.size + 1, 1);
    size_t kept = 0;
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] == '+')
            kept = 0;
        else
            name[kept++] = (char)value.data[value.data[i] == '\\' && i + 1 < value.size ? ++i : i];
    }
    name[kept] = '\0';
    return name;
}

static uint32_t move_next_of(const struct metadata *metadata, uint32_t owner, const char *name)
{
    tokens_each(nesting, metadata_all(metadata, TABLE_NESTING))
    {
        if (metadata_number(metadata, nesting, NESTING_OUTER) != owner)
            continue;
        uint32_t type = metadata_number(metadata, nesting, NESTING_INNER);
        if (strcmp(type_own_name(metadata, type), name) != 0)
            continue;
        tokens_each(method, metadata_list(metadata, type,
                                          TYPE_METHODS)) if (strcmp(member_name(metadata, method),
                                                                    "MoveNext") == 0) return method;
        break;
    }
    return 0;
}

struct method method_at(const struct assembly *assembly, uint32_t token)
{
    const struct metadata *metadata = &assembly->metadata;
    for (enum method_kind kind = METHOD_ASYNC; kind <= METHOD_ASYNC_ITERATOR; kind++) {
        struct bytes value;
        if (!member_attribute(metadata, token, state_machine_attributes[kind], &value))
            continue;
        char *name = own_name_in_attribute(value);
        uint32_t code = move_next_of(metadata, member_owner(metadata, token), name);
        free(name);
        return (struct method){assembly, token, code, kind};
    }
    return (struct method){assembly, token, token, METHOD_PLAIN};
}

char *method_name(const struct assembly *assembly, uint32_t token)
{
    const struct metadata *metadata = &assembly->metadata;
    char *type = type_full_name(metadata, member_owner(metadata, token));
    char *name = managed_method_name(type, member_name(metadata, token));
    free(type);
    return name;
}

const char *method_parameter_name(const struct assembly *assembly, uint32_t token,
                                  uint32_t position)
{
    struct tokens all = metadata_list(&assembly->metadata, token, METHOD_PARAMETERS);
    /* They are in order, and the result may come first. */
    all.end = MIN(all.end, all.first + position + 2);
    tokens_each(parameter,
                all) if (metadata_number(&assembly->metadata, parameter, PARAMETER_POSITION) ==
                         position + 1) return metadata_string(&assembly->metadata, parameter,
                                                              PARAMETER_NAME);
    return "";
}

static void add_text(struct byte_list *text, const char *more)
{
    byte_list_add(text, more, strlen(more));
}

/* The compiler passes a local function the variables that it uses, after its own parameters. */
static bool is_closure(const struct metadata *metadata, const struct signature_type *type)
{
    struct bytes rest = type->inner;
    struct signature_type inner;
    return type->element == ELEMENT_BY_REF && signature_take_type(&rest, &inner) &&
           (inner.element == ELEMENT_STRUCT || inner.element == ELEMENT_GENERIC) &&
           type_own_name(metadata, inner.number)[0] == '<';
}

static char *with_parameters(const char *name, const struct assembly *assembly, uint32_t token,
                             bool names_parameters)
{
    struct byte_list text = {0};
    add_text(&text, name);
    add_text(&text, "(");
    struct method_signature signature;
    bool ok = signature_of_method(member_signature(&assembly->metadata, token), &signature);
    for (uint32_t i = 0; ok && i < MIN(signature.parameter_count, MOST_SHOWN_PARAMETERS); i++) {
        struct signature_type type;
        signature_take_type(&signature.parameters, &type);
        if (is_closure(&assembly->metadata, &type))
            break;
        char *type_name = type_text(&assembly->metadata, token, &type);
        const char *own = names_parameters ? method_parameter_name(assembly, token, i) : "";
        const char *const parts[] = {i ? ", " : "", type_name, *own ? " " : "", own};
        for (size_t k = 0; k < COUNT_OF(parts); k++)
            add_text(&text, parts[k]);
        free(type_name);
    }
    byte_list_add(&text, ")", 2);
    return (char *)text.items;
}

char *method_text(const struct assembly *assembly, uint32_t token, bool names_parameters)
{
    char *name = method_name(assembly, token);
    char *text = with_parameters(name, assembly, token, names_parameters);
    free(name);
    return text;
}

char *method_probe(const struct assembly *assembly, uint32_t token)
{
    char *text = method_text(assembly, token, false);
    struct byte_list probe = {0};
    add_text(&probe, assembly->name);
    add_text(&probe, ":");
    for (const char *at = text; *at; at++) {
        add_text(&probe, strchr("*?\\", *at) ? "\\" : "");
        vec_push(&probe, (uint8_t)*at);
    }
    vec_push(&probe, 0);
    free(text);
    return (char *)probe.items;
}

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

static bool name_fits(const struct matcher *matcher, const char *name)
{
    if (text_glob(matcher->name, name))
        return true;
    for (const char *dot = name; matcher->allows_short_names && (dot = strchr(dot, '.')); dot++)
        if (strcmp(matcher->name, dot + 1) == 0)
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
        char *text = with_parameters("", matcher->assembly, method, with_names);
        fits = text_glob(matcher->parameters, without_spaces(text));
        free(text);
    }
    return fits;
}

static bool method_fits(const struct matcher *matcher, uint32_t method, const char *type_name,
                        struct nearest *nearest)
{
    const struct metadata *metadata = &matcher->assembly->metadata;
    char *name = managed_method_name(type_name, member_name(metadata, method));
    if (nearest)
        nearest_offer(nearest, "", name);
    bool fits = name_fits(matcher, name);
    free(name);
    /* A wildcard that fits the other name mostly fits the first, and otherwise surprises. */
    char *other =
        fits || strchr(matcher->name, '*') ? NULL : other_name(metadata, method, type_name);
    fits = fits || (other && name_fits(matcher, other));
    free(other);
    return fits && parameters_fit(matcher, method);
}

/* Of the types that the compiler makes, only those for lambdas hold code that anyone wrote. */
static bool is_written(const struct metadata *metadata, uint32_t type, uint32_t method)
{
    return metadata_number(metadata, method, METHOD_ADDRESS) &&
           (type_own_name(metadata, type)[0] != '<' ||
            (text_glob("<>c*", type_own_name(metadata, type)) &&
             member_name(metadata, method)[0] == '<'));
}

bool method_is_written(const struct assembly *assembly, uint32_t token)
{
    return is_written(&assembly->metadata, member_owner(&assembly->metadata, token), token);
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
    const struct metadata *metadata = &assembly->metadata;
    uint32_t done = 0; /* damaged lists may overlap */
    tokens_each(type, metadata_all(metadata, TABLE_TYPE))
    {
        char *type_name = type_full_name(metadata, type);
        struct tokens list = metadata_list(metadata, type, TYPE_METHODS);
        list.first = MAX(list.first, done);
        done = MAX(list.end, done);
        tokens_each(method, list) if (is_written(metadata, type, method) &&
                                      method_fits(&matcher, method, type_name, nearest))
            vec_push(methods, method_at(assembly, method));
        free(type_name);
    }
    free(matcher.name);
    free(matcher.parameters);
}
