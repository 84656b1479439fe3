#include "collectors/assembly/methods.h"

#include "base/text.h"
#include "collectors/symbols/managed_names.h"

enum {
    MOST_SHOWN_PARAMETERS = 64,
    PARAMETER_IS_IN = 0x1,
    PARAMETER_IS_OUT = 0x2,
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
    tokens_each(nesting, metadata_all(metadata, TABLE_NESTING)) {
        if (metadata_number(metadata, nesting, NESTING_OUTER) != owner)
            continue;
        uint32_t type = metadata_number(metadata, nesting, NESTING_INNER);
        if (strcmp(type_own_name(metadata, type), name) != 0)
            continue;
        tokens_each(method, metadata_list(metadata, type, TYPE_METHODS))
            if (strcmp(member_name(metadata, method), "MoveNext") == 0)
                return method;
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

/* 0 if it has no row. */
static uint32_t parameter_at(const struct assembly *assembly, uint32_t token, uint32_t position)
{
    struct tokens all = metadata_list(&assembly->metadata, token, METHOD_PARAMETERS);
    /* They are in order, and the result may come first. */
    all.end = MIN(all.end, all.first + position + 2);
    tokens_each(parameter, all)
        if (metadata_number(&assembly->metadata, parameter, PARAMETER_POSITION) == position + 1)
            return parameter;
    return 0;
}

const char *method_parameter_name(const struct assembly *assembly, uint32_t token,
                                  uint32_t position)
{
    return metadata_string(&assembly->metadata, parameter_at(assembly, token, position),
                           PARAMETER_NAME);
}

/* Of a parameter that is passed by reference. */
static const char *modifier_of(const struct assembly *assembly, uint32_t token, uint32_t position)
{
    uint32_t parameter = parameter_at(assembly, token, position);
    uint32_t flags = metadata_number(&assembly->metadata, parameter, PARAMETER_FLAGS) &
                     (PARAMETER_IS_IN | PARAMETER_IS_OUT);
    return flags == PARAMETER_IS_OUT ? "out" : flags == PARAMETER_IS_IN ? "in" : "ref";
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

char *method_parameters_text(const struct assembly *assembly, uint32_t token, bool names_parameters)
{
    struct byte_list text = {0};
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
        bool is_ref = type.element == ELEMENT_BY_REF && text_glob("ref *", type_name);
        const char *const parts[] = {i ? ", " : "", is_ref ? modifier_of(assembly, token, i) : "",
                                     type_name + (is_ref ? strlen("ref") : 0), *own ? " " : "",
                                     own};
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
    char *parameters = method_parameters_text(assembly, token, names_parameters);
    char *text = xprintf("%s%s", name, parameters);
    free(parameters);
    free(name);
    return text;
}

/* Of the types that the compiler makes, only those for lambdas hold code that anyone wrote. */
bool method_is_written(const struct assembly *assembly, uint32_t token)
{
    const struct metadata *metadata = &assembly->metadata;
    const char *type = type_own_name(metadata, member_owner(metadata, token));
    return metadata_number(metadata, token, METHOD_ADDRESS) &&
           (type[0] != '<' || (text_glob("<>c*", type) && member_name(metadata, token)[0] == '<'));
}
