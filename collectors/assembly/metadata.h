/*
 * The metadata of a .NET assembly (ECMA-335, II.22 and II.24): tables of numbers, which point into
 * each other and into heaps of strings and blobs. A *token* is a table in the top byte and a row,
 * from 1, below it.
 *
 * The bytes are untrusted. Whatever is not there reads as 0, "" or an empty blob.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE = 0x02,
    TABLE_FIELD = 0x04,
    TABLE_METHOD = 0x06,
    TABLE_PARAMETER = 0x08,
    TABLE_MEMBER_REF = 0x0a,
    TABLE_CONSTANT = 0x0b,
    TABLE_ATTRIBUTE = 0x0c,
    TABLE_SIGNATURE = 0x11,
    TABLE_TYPE_SPEC = 0x1b,
    TABLE_ASSEMBLY = 0x20,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_NESTING = 0x29,
    TABLE_GENERIC_PARAMETER = 0x2a,
    TABLE_METHOD_SPEC = 0x2b,
    TABLE_COUNT = 0x2d,
};

#define METADATA_COLUMN(table, index) ((table) << 8 | (index))

enum metadata_column {
    TYPE_REF_SCOPE = METADATA_COLUMN(TABLE_TYPE_REF, 0),
    TYPE_REF_NAME,
    TYPE_REF_NAMESPACE,
    TYPE_NAME = METADATA_COLUMN(TABLE_TYPE, 1),
    TYPE_NAMESPACE,
    TYPE_BASE,
    TYPE_FIELDS,
    TYPE_METHODS,
    FIELD_FLAGS = METADATA_COLUMN(TABLE_FIELD, 0),
    FIELD_NAME,
    FIELD_SIGNATURE,
    METHOD_ADDRESS = METADATA_COLUMN(TABLE_METHOD, 0),
    METHOD_CODE_FLAGS,
    METHOD_FLAGS,
    METHOD_NAME,
    METHOD_SIGNATURE,
    METHOD_PARAMETERS,
    PARAMETER_FLAGS = METADATA_COLUMN(TABLE_PARAMETER, 0),
    PARAMETER_POSITION,
    PARAMETER_NAME,
    MEMBER_REF_OWNER = METADATA_COLUMN(TABLE_MEMBER_REF, 0),
    MEMBER_REF_NAME,
    MEMBER_REF_SIGNATURE,
    CONSTANT_OWNER = METADATA_COLUMN(TABLE_CONSTANT, 1),
    CONSTANT_VALUE,
    ATTRIBUTE_OWNER = METADATA_COLUMN(TABLE_ATTRIBUTE, 0),
    ATTRIBUTE_CONSTRUCTOR,
    ATTRIBUTE_VALUE,
    SIGNATURE_BYTES = METADATA_COLUMN(TABLE_SIGNATURE, 0),
    TYPE_SPEC_SIGNATURE = METADATA_COLUMN(TABLE_TYPE_SPEC, 0),
    ASSEMBLY_NAME = METADATA_COLUMN(TABLE_ASSEMBLY, 7),
    ASSEMBLY_REF_NAME = METADATA_COLUMN(TABLE_ASSEMBLY_REF, 6),
    NESTING_INNER = METADATA_COLUMN(TABLE_NESTING, 0),
    NESTING_OUTER,
    GENERIC_PARAMETER_POSITION = METADATA_COLUMN(TABLE_GENERIC_PARAMETER, 0),
    GENERIC_PARAMETER_OWNER = METADATA_COLUMN(TABLE_GENERIC_PARAMETER, 2),
    GENERIC_PARAMETER_NAME,
    METHOD_SPEC_METHOD = METADATA_COLUMN(TABLE_METHOD_SPEC, 0),
};

/* Of METHOD_FLAGS. */
enum {
    METHOD_ACCESS_MASK = 0x7,
    METHOD_IS_PRIVATE = 0x1,
    METHOD_IS_STATIC = 0x10,
    METHOD_IS_VIRTUAL = 0x40,
    METHOD_IS_SPECIAL = 0x800, /* an accessor, an operator or a constructor */
};

enum {
    METADATA_MAX_COLUMNS = 9
};

/* It points into the bytes that it was parsed from. */
struct metadata {
    struct bytes strings, blobs, literals;
    struct {
        struct bytes bytes;
        uint32_t count;
        uint8_t offsets[METADATA_MAX_COLUMNS + 1]; /* of each column, and the size of a row last */
        uint8_t row_bytes;
    } tables[TABLE_COUNT];
};

/* Consecutive tokens. */
struct tokens {
    uint32_t first, end;
};

static inline uint32_t token_of(enum metadata_table table, uint32_t row)
{
    return (uint32_t)table << 24 | (row & 0xffffff);
}

static inline enum metadata_table token_table(uint32_t token)
{
    return token >> 24;
}

static inline uint32_t token_row(uint32_t token)
{
    return token & 0xffffff;
}

#define tokens_each(token, tokens) \
    for (uint32_t token = (tokens).first, token##_end = (tokens).end; token < token##_end; token++)

bool metadata_parse(struct metadata *metadata, struct bytes bytes, struct error *error);
struct tokens metadata_all(const struct metadata *metadata, enum metadata_table table);

/* A column that refers to a row gives a token. `token` must be of the column's table. */
uint32_t metadata_number(const struct metadata *metadata, uint32_t token,
                         enum metadata_column column);
const char *metadata_string(const struct metadata *metadata, uint32_t token,
                            enum metadata_column column);
struct bytes metadata_blob(const struct metadata *metadata, uint32_t token,
                           enum metadata_column column);
/* The UTF-16 of the string that `ldstr` loads. */
struct bytes metadata_literal(const struct metadata *metadata, uint32_t token);
/* For a column that starts a run of rows, such as a type's methods. */
struct tokens metadata_list(const struct metadata *metadata, uint32_t token,
                            enum metadata_column column);
/* The row whose run has `member`. */
uint32_t metadata_list_owner(const struct metadata *metadata, enum metadata_column column,
                             uint32_t member);
/* The rows that refer to `owner` in the column by which their table is sorted. */
struct tokens metadata_find(const struct metadata *metadata, enum metadata_column column,
                            uint32_t owner);

/* Takes a compressed number (II.23.2) off `*bytes`. False if it is cut short. */
bool metadata_take_number(struct bytes *bytes, uint32_t *number);
