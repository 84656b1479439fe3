#include "collectors/assembly/signature.h"

enum {
    DEEPEST_TYPE = 64
};

static bool take_type(struct bytes *bytes, struct signature_type *type, int depth);

static uint8_t take_byte(struct bytes *bytes)
{
    uint8_t byte = bytes_number(*bytes, 0, 1);
    *bytes = bytes_from(*bytes, 1);
    return byte;
}

static bool take_token(struct bytes *bytes, uint32_t *token)
{
    static const uint8_t tables[] = {TABLE_TYPE, TABLE_TYPE_REF, TABLE_TYPE_SPEC};
    uint32_t coded = 0;
    if (!metadata_take_number(bytes, &coded) || coded % 4 == 3)
        return false;
    *token = token_of(tables[coded % 4], coded / 4);
    return true;
}

static bool skip_types(struct bytes *bytes, uint32_t count, int depth)
{
    struct signature_type type;
    while (count && take_type(bytes, &type, depth + 1))
        count--;
    return !count;
}

/* A count, and so many numbers. */
static bool skip_numbers(struct bytes *bytes)
{
    uint32_t count = 0, number = 0;
    bool ok = metadata_take_number(bytes, &count);
    while (ok && count--)
        ok = metadata_take_number(bytes, &number);
    return ok;
}

static bool take_method(struct bytes *bytes, struct method_signature *signature, int depth)
{
    uint32_t generic_count = 0;
    signature->flags = take_byte(bytes);
    if ((signature->flags & SIGNATURE_GENERIC && !metadata_take_number(bytes, &generic_count)) ||
        !metadata_take_number(bytes, &signature->parameter_count) ||
        !take_type(bytes, &signature->result, depth + 1))
        return false;
    signature->parameters = *bytes;
    return skip_types(bytes, signature->parameter_count, depth);
}

static bool take_inner(struct bytes *bytes, struct signature_type *type, uint32_t count, int depth)
{
    type->inner = *bytes;
    type->inner_count = count;
    return skip_types(bytes, count, depth);
}

static bool take_details(struct bytes *bytes, struct signature_type *type, int depth)
{
    uint32_t count = 0;
    struct method_signature method;
    switch (type->element) {
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
    case ELEMENT_PINNED:
        return take_inner(bytes, type, 1, depth);
    case ELEMENT_STRUCT:
    case ELEMENT_CLASS:
        return take_token(bytes, &type->number);
    case ELEMENT_TYPE_VARIABLE:
    case ELEMENT_METHOD_VARIABLE:
        return metadata_take_number(bytes, &type->number);
    case ELEMENT_ARRAY: /* its rank, its sizes and its lower bounds follow */
        return take_inner(bytes, type, 1, depth) && metadata_take_number(bytes, &type->number) &&
               skip_numbers(bytes) && skip_numbers(bytes);
    case ELEMENT_GENERIC:
        take_byte(bytes);
        return take_token(bytes, &type->number) && metadata_take_number(bytes, &count) &&
               take_inner(bytes, type, count, depth);
    case ELEMENT_FUNCTION_POINTER:
        return take_method(bytes, &method, depth);
    case ELEMENT_TYPED_REF:
    case ELEMENT_NATIVE_INT:
    case ELEMENT_NATIVE_UINT:
    case ELEMENT_OBJECT:
        return true;
    default:
        return type->element >= ELEMENT_VOID && type->element <= ELEMENT_STRING;
    }
}

static bool take_type(struct bytes *bytes, struct signature_type *type, int depth)
{
    for (uint32_t modifier = 0;;) {
        *type = (struct signature_type){.bytes = *bytes};
        type->element = take_byte(bytes);
        if (type->element != ELEMENT_REQUIRED_MODIFIER &&
            type->element != ELEMENT_OPTIONAL_MODIFIER)
            break;
        if (!take_token(bytes, &modifier))
            return false;
    }
    bool ok = depth < DEEPEST_TYPE && take_details(bytes, type, depth);
    type->bytes.size -= bytes->size;
    return ok;
}

bool signature_take_type(struct bytes *bytes, struct signature_type *type)
{
    return take_type(bytes, type, 0);
}

bool signature_of_method(struct bytes bytes, struct method_signature *signature)
{
    return take_method(&bytes, signature, 0);
}

bool signature_of_field(struct bytes bytes, struct signature_type *type)
{
    return take_byte(&bytes) == SIGNATURE_FIELD && take_type(&bytes, type, 0);
}

void byte_list_add(struct byte_list *list, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vec_push(list, ((const uint8_t *)bytes)[i]);
}

void byte_list_add_number(struct byte_list *list, uint64_t number, size_t size)
{
    byte_list_add(list, &number, size);
}

void signature_add_number(struct byte_list *list, uint32_t number)
{
    size_t length = number < 0x80 ? 1 : (number < 0x4000 ? 2 : 4);
    number |= length == 4 ? 0xc0000000 : (length == 2 ? 0x8000 : 0);
    while (length--)
        vec_push(list, (uint8_t)(number >> 8 * length));
}
