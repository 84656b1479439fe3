#include "collectors/assembly/members.h"

enum {
    FIELD_IS_STATIC = 0x10,
    DEEPEST_NESTING = 32,
    MOST_ATTRIBUTES = 256,
    MOST_TYPE_ARGUMENTS = 64,
    LONGEST_TYPE_TEXT = 4096,
};

const char *type_own_name(const struct metadata *metadata, uint32_t type)
{
    return metadata_string(metadata, type,
                           token_table(type) == TABLE_TYPE ? TYPE_NAME : TYPE_REF_NAME);
}

static const char *type_namespace(const struct metadata *metadata, uint32_t type)
{
    return metadata_string(metadata, type,
                           token_table(type) == TABLE_TYPE ? TYPE_NAMESPACE : TYPE_REF_NAMESPACE);
}

uint32_t type_outer(const struct metadata *metadata, uint32_t type)
{
    uint32_t scope = metadata_number(metadata, type, TYPE_REF_SCOPE);
    if (token_table(scope) == TABLE_TYPE_REF)
        return scope;
    struct tokens found = metadata_find(metadata, NESTING_INNER, type);
    return found.first < found.end ? metadata_number(metadata, found.first, NESTING_OUTER) : 0;
}

const char *type_assembly_name(const struct metadata *metadata, uint32_t type)
{
    for (int i = 0; i < DEEPEST_NESTING && token_table(type) == TABLE_TYPE_REF; i++)
        type = metadata_number(metadata, type, TYPE_REF_SCOPE);
    return metadata_string(metadata, type, ASSEMBLY_REF_NAME);
}

char *type_full_name(const struct metadata *metadata, uint32_t type)
{
    char *name = xstrdup(type_own_name(metadata, type));
    for (uint32_t depth = 0, outer; depth < DEEPEST_NESTING && (outer = type_outer(metadata, type));
         depth++) {
        char *longer = xprintf("%s+%s", type_own_name(metadata, outer), name);
        free(name);
        name = longer;
        type = outer;
    }
    const char *namespace = type_namespace(metadata, type);
    char *full = xprintf("%s%s%s", namespace, *namespace ? "." : "", name);
    free(name);
    return full;
}

bool type_is(const struct metadata *metadata, uint32_t type, const char *namespace,
             const char *name)
{
    return strcmp(type_own_name(metadata, type), name) == 0 &&
           strcmp(type_namespace(metadata, type), namespace) == 0;
}

uint32_t type_find(const struct metadata *metadata, enum metadata_table table,
                   const char *full_name)
{
    size_t length = strlen(full_name);
    tokens_each(type, metadata_all(metadata, table)) {
        const char *own = type_own_name(metadata, type);
        if (strlen(own) > length || strcmp(full_name + length - strlen(own), own) != 0)
            continue;
        char *name = type_full_name(metadata, type);
        bool is_same = strcmp(name, full_name) == 0;
        free(name);
        if (is_same)
            return type;
    }
    return 0;
}

static void add_text(struct byte_list *text, const char *more)
{
    byte_list_add(text, more, strcspn(more, "`"));
}

static const char *variable_name(const struct metadata *metadata, uint32_t owner, uint32_t position)
{
    struct tokens all = metadata_find(metadata, GENERIC_PARAMETER_OWNER, owner);
    return all.first + position < all.end
               ? metadata_string(metadata, all.first + position, GENERIC_PARAMETER_NAME)
               : "?";
}

static const char *base_name(const struct metadata *metadata, uint32_t method,
                             const struct signature_type *type)
{
    static const char *const keywords[ELEMENT_PINNED + 1] = {
        [ELEMENT_VOID] = "void",       [ELEMENT_BOOL] = "bool",
        [ELEMENT_CHAR] = "char",       [ELEMENT_I1] = "sbyte",
        [ELEMENT_U1] = "byte",         [ELEMENT_I2] = "short",
        [ELEMENT_U2] = "ushort",       [ELEMENT_I4] = "int",
        [ELEMENT_U4] = "uint",         [ELEMENT_I8] = "long",
        [ELEMENT_U8] = "ulong",        [ELEMENT_R4] = "float",
        [ELEMENT_R8] = "double",       [ELEMENT_STRING] = "string",
        [ELEMENT_BY_REF] = "ref ",     [ELEMENT_TYPED_REF] = "TypedReference",
        [ELEMENT_NATIVE_INT] = "nint", [ELEMENT_NATIVE_UINT] = "nuint",
        [ELEMENT_OBJECT] = "object",   [ELEMENT_FUNCTION_POINTER] = "delegate*",
    };
    switch (type->element) {
    case ELEMENT_STRUCT:
    case ELEMENT_CLASS:
    case ELEMENT_GENERIC:
        return type_is(metadata, type->number, "System", "Decimal")
                   ? "decimal"
                   : type_own_name(metadata, type->number);
    case ELEMENT_TYPE_VARIABLE:
        return variable_name(metadata, member_owner(metadata, method), type->number);
    case ELEMENT_METHOD_VARIABLE:
        return variable_name(metadata, method, type->number);
    default:
        return keywords[type->element] ? keywords[type->element] : "";
    }
}

static void add_type(struct byte_list *text, const struct metadata *metadata, uint32_t method,
                     const struct signature_type *type)
{
    if (text->count > LONGEST_TYPE_TEXT)
        return;
    bool is_nullable =
        type->element == ELEMENT_GENERIC && type_is(metadata, type->number, "System", "Nullable`1");
    bool is_generic = type->element == ELEMENT_GENERIC && !is_nullable;
    add_text(text, is_nullable ? "" : base_name(metadata, method, type));
    struct bytes rest = type->inner;
    struct signature_type inner;
    for (uint32_t i = 0;
         i < MIN(type->inner_count, MOST_TYPE_ARGUMENTS) && signature_take_type(&rest, &inner);
         i++) {
        add_text(text, i ? ", " : (is_generic ? "<" : ""));
        add_type(text, metadata, method, &inner);
    }
    add_text(text, is_generic ? ">" : "");
    add_text(text, is_nullable ? "?" : "");
    add_text(text, type->element == ELEMENT_POINTER ? "*" : "");
    add_text(text, type->element == ELEMENT_VECTOR ? "[]" : "");
    for (uint32_t i = 0; type->element == ELEMENT_ARRAY && i < MIN(type->number, 32); i++)
        add_text(text, i ? "," : "[");
    add_text(text, type->element == ELEMENT_ARRAY ? "]" : "");
}

char *type_text(const struct metadata *metadata, uint32_t method, const struct signature_type *type)
{
    struct byte_list text = {0};
    add_type(&text, metadata, method, type);
    vec_push(&text, 0);
    return (char *)text.items;
}

char *generic_parameters_text(const struct metadata *metadata, uint32_t owner)
{
    struct byte_list text = {0};
    struct tokens all = metadata_find(metadata, GENERIC_PARAMETER_OWNER, owner);
    all.end = MIN(all.end, all.first + MOST_TYPE_ARGUMENTS);
    tokens_each(parameter, all) {
        add_text(&text, text.count ? "," : "<");
        add_text(&text, metadata_string(metadata, parameter, GENERIC_PARAMETER_NAME));
    }
    add_text(&text, text.count ? ">" : "");
    vec_push(&text, 0);
    return (char *)text.items;
}

static enum metadata_column name_column(uint32_t member)
{
    if (token_table(member) == TABLE_FIELD)
        return FIELD_NAME;
    return token_table(member) == TABLE_METHOD ? METHOD_NAME : MEMBER_REF_NAME;
}

const char *member_name(const struct metadata *metadata, uint32_t member)
{
    return metadata_string(metadata, member, name_column(member));
}

/* In all three tables it follows the name. */
struct bytes member_signature(const struct metadata *metadata, uint32_t member)
{
    return metadata_blob(metadata, member, name_column(member) + 1);
}

bool member_is_static_field(const struct metadata *metadata, uint32_t field)
{
    return metadata_number(metadata, field, FIELD_FLAGS) & FIELD_IS_STATIC;
}

uint32_t member_owner(const struct metadata *metadata, uint32_t member)
{
    if (token_table(member) == TABLE_FIELD)
        return metadata_list_owner(metadata, TYPE_FIELDS, member);
    if (token_table(member) == TABLE_METHOD)
        return metadata_list_owner(metadata, TYPE_METHODS, member);
    uint32_t owner = metadata_number(metadata, member, MEMBER_REF_OWNER);
    struct bytes signature = metadata_blob(metadata, owner, TYPE_SPEC_SIGNATURE);
    struct signature_type type;
    return signature_take_type(&signature, &type) && type.element == ELEMENT_GENERIC ? type.number
                                                                                     : owner;
}

bool member_attribute(const struct metadata *metadata, uint32_t member, const char *name,
                      struct bytes *value)
{
    struct tokens all = metadata_find(metadata, ATTRIBUTE_OWNER, member);
    all.end = MIN(all.end, all.first + MOST_ATTRIBUTES);
    tokens_each(attribute, all) {
        uint32_t constructor = metadata_number(metadata, attribute, ATTRIBUTE_CONSTRUCTOR);
        if (strcmp(type_own_name(metadata, member_owner(metadata, constructor)), name) != 0)
            continue;
        if (value)
            *value = metadata_blob(metadata, attribute, ATTRIBUTE_VALUE);
        return true;
    }
    return false;
}
