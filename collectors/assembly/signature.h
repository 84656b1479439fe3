/* Signatures: the blobs that give the types of methods, fields and locals (ECMA-335, II.23.2). */
#pragma once

#include "base/vec.h"
#include "collectors/assembly/metadata.h"

enum element {
    ELEMENT_VOID = 0x01,
    ELEMENT_BOOL,
    ELEMENT_CHAR,
    ELEMENT_I1,
    ELEMENT_U1,
    ELEMENT_I2,
    ELEMENT_U2,
    ELEMENT_I4,
    ELEMENT_U4,
    ELEMENT_I8,
    ELEMENT_U8,
    ELEMENT_R4,
    ELEMENT_R8,
    ELEMENT_STRING,
    ELEMENT_POINTER,
    ELEMENT_BY_REF,
    ELEMENT_STRUCT,
    ELEMENT_CLASS,
    ELEMENT_TYPE_VARIABLE,
    ELEMENT_ARRAY,
    ELEMENT_GENERIC,
    ELEMENT_TYPED_REF,
    ELEMENT_NATIVE_INT = 0x18,
    ELEMENT_NATIVE_UINT,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_OBJECT,
    ELEMENT_VECTOR,
    ELEMENT_METHOD_VARIABLE,
    ELEMENT_REQUIRED_MODIFIER,
    ELEMENT_OPTIONAL_MODIFIER,
    ELEMENT_PINNED = 0x45,
};

enum {
    SIGNATURE_C_CALL = 0x01,
    SIGNATURE_FIELD = 0x06,
    SIGNATURE_LOCALS = 0x07,
    SIGNATURE_CONVENTION_MASK = 0x0f,
    SIGNATURE_GENERIC = 0x10,
    SIGNATURE_HAS_THIS = 0x20,
    SIGNATURE_EXPLICIT_THIS = 0x40,
};

struct signature_type {
    struct bytes bytes; /* all of it, without its modifiers */
    enum element element;
    /* Of a struct or class, also a generic one: its token. Of a variable: its position. */
    uint32_t number;
    uint32_t inner_count;
    struct bytes inner; /* the type arguments, or the type that it holds or points to */
};

struct method_signature {
    uint8_t flags;
    uint32_t parameter_count;
    struct signature_type result;
    struct bytes parameters;
};

struct byte_list VEC_OF(uint8_t);

/* Takes one off `*bytes`. False if it is malformed. */
bool signature_take_type(struct bytes *bytes, struct signature_type *type);
/* If it succeeds, so does taking each of the parameters. */
bool signature_of_method(struct bytes bytes, struct method_signature *signature);
bool signature_of_field(struct bytes bytes, struct signature_type *type);

void byte_list_add(struct byte_list *list, const void *bytes, size_t size);
/* `size` little-endian bytes. */
void byte_list_add_number(struct byte_list *list, uint64_t number, size_t size);
/* A compressed number, below 2^29. */
void signature_add_number(struct byte_list *list, uint32_t number);

static inline struct bytes bytes_of_list(const struct byte_list *list)
{
    return (struct bytes){list->items, list->count};
}
