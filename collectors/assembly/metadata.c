#include "collectors/assembly/metadata.h"

#include "base/memory.h"

enum {
    METADATA_MAGIC = 0x424a5342,
    LONGEST_STREAM_NAME = 32,
    LONGEST_STRING = 4096,
    MOST_ROWS = 0xfffffe,
    UNUSED = 0x3f,
};

/* What a column holds. Below these, it is a row of the table with that number. */
enum column_kind {
    U16 = 0x40,
    U32,
    STRING,
    GUID,
    BLOB,
    /* A coded index has a choice of tables in its low bits. */
    ANY_TYPE,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_OWNER,
    HAS_SEMANTICS,
    ANY_METHOD,
    FORWARDED,
    IMPLEMENTATION,
    CONSTRUCTOR,
    SCOPE,
    GENERIC_OWNER,
    KIND_END,
};

static const struct coding {
    uint8_t bits, count, tables[22];
} codings[KIND_END] = {
    [ANY_TYPE] = {2, 3, {0x02, 0x01, 0x1b}},
    [HAS_CONSTANT] = {2, 3, {0x04, 0x08, 0x17}},
    [HAS_ATTRIBUTE] = {5, 22, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
                               0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b}},
    [HAS_MARSHAL] = {1, 2, {0x04, 0x08}},
    [HAS_SECURITY] = {2, 3, {0x02, 0x06, 0x20}},
    [MEMBER_OWNER] = {3, 5, {0x02, 0x01, 0x1a, 0x06, 0x1b}},
    [HAS_SEMANTICS] = {1, 2, {0x14, 0x17}},
    [ANY_METHOD] = {1, 2, {0x06, 0x0a}},
    [FORWARDED] = {1, 2, {0x04, 0x06}},
    [IMPLEMENTATION] = {2, 3, {0x26, 0x23, 0x27}},
    [CONSTRUCTOR] = {3, 4, {UNUSED, UNUSED, 0x06, 0x0a}},
    [SCOPE] = {2, 4, {0x00, 0x1a, 0x23, 0x01}},
    [GENERIC_OWNER] = {1, 2, {0x02, 0x06}},
};

/* No column is a row of table 0, so 0 ends each. */
static const uint8_t schemas[TABLE_COUNT][METADATA_MAX_COLUMNS + 1] = {
    [0x00] = {U16, STRING, GUID, GUID, GUID},
    [0x01] = {SCOPE, STRING, STRING},
    [0x02] = {U32, STRING, STRING, ANY_TYPE, 0x04, 0x06},
    [0x03] = {0x04},
    [0x04] = {U16, STRING, BLOB},
    [0x05] = {0x06},
    [0x06] = {U32, U16, U16, STRING, BLOB, 0x08},
    [0x07] = {0x08},
    [0x08] = {U16, U16, STRING},
    [0x09] = {0x02, ANY_TYPE},
    [0x0a] = {MEMBER_OWNER, STRING, BLOB},
    [0x0b] = {U16, HAS_CONSTANT, BLOB},
    [0x0c] = {HAS_ATTRIBUTE, CONSTRUCTOR, BLOB},
    [0x0d] = {HAS_MARSHAL, BLOB},
    [0x0e] = {U16, HAS_SECURITY, BLOB},
    [0x0f] = {U16, U32, 0x02},
    [0x10] = {U32, 0x04},
    [0x11] = {BLOB},
    [0x12] = {0x02, 0x14},
    [0x13] = {0x14},
    [0x14] = {U16, STRING, ANY_TYPE},
    [0x15] = {0x02, 0x17},
    [0x16] = {0x17},
    [0x17] = {U16, STRING, BLOB},
    [0x18] = {U16, 0x06, HAS_SEMANTICS},
    [0x19] = {0x02, ANY_METHOD, ANY_METHOD},
    [0x1a] = {STRING},
    [0x1b] = {BLOB},
    [0x1c] = {U16, FORWARDED, STRING, 0x1a},
    [0x1d] = {U32, 0x04},
    [0x1e] = {U32, U32},
    [0x1f] = {U32},
    [0x20] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [0x21] = {U32},
    [0x22] = {U32, U32, U32},
    [0x23] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [0x24] = {U32, 0x23},
    [0x25] = {U32, U32, U32, 0x23},
    [0x26] = {U32, STRING, BLOB},
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},
    [0x29] = {0x02, 0x02},
    [0x2a] = {U16, U16, GENERIC_OWNER, STRING},
    [0x2b] = {ANY_METHOD, BLOB},
    [0x2c] = {0x2a, ANY_TYPE},
};

static uint8_t column_bytes(const struct metadata *metadata, uint8_t kind, unsigned wide_heaps)
{
    if (kind < U16)
        return metadata->tables[kind].count >> 16 ? 4 : 2;
    if (kind <= BLOB)
        return kind == U32 || (kind >= STRING && wide_heaps >> (kind - STRING) & 1) ? 4 : 2;
    const struct coding *coding = &codings[kind];
    for (size_t i = 0; i < coding->count; i++)
        if (coding->tables[i] != UNUSED &&
            metadata->tables[coding->tables[i]].count >> (16 - coding->bits))
            return 4;
    return 2;
}

static bool parse_tables(struct metadata *metadata, struct bytes stream)
{
    unsigned wide_heaps = bytes_number(stream, 6, 1);
    uint64_t present = bytes_number(stream, 8, 8);
    size_t offset = 24;
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        if (present >> table & 1) {
            metadata->tables[table].count = bytes_number(stream, offset, 4);
            offset += 4;
        }
    }
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        __typeof__(metadata->tables[0]) *rows = &metadata->tables[table];
        for (size_t i = 0; schemas[table][i]; i++)
            rows->row_bytes = rows->offsets[i + 1] =
                rows->offsets[i] + column_bytes(metadata, schemas[table][i], wide_heaps);
        size_t size = (size_t)rows->count * rows->row_bytes;
        rows->bytes = bytes_slice(stream, offset, size);
        if (rows->bytes.size != size || rows->count > MOST_ROWS)
            return false;
        offset += size;
    }
    /* Other tables, other flags and tables of pointers come only from editing a running program. */
    return present && !(present >> TABLE_COUNT) && !(present & 0xa8) && wide_heaps < 8;
}

bool metadata_parse(struct metadata *metadata, struct bytes bytes, struct error *error)
{
    *metadata = (struct metadata){0};
    if (bytes_number(bytes, 0, 4) != METADATA_MAGIC)
        return error_fail(error, "it has no .NET metadata");
    uint64_t offset = 16 + bytes_number(bytes, 12, 4) + 4;
    struct bytes tables = {0};
    for (uint64_t left = bytes_number(bytes, offset - 2, 2); left; left--) {
        struct bytes stream =
            bytes_slice(bytes, bytes_number(bytes, offset, 4), bytes_number(bytes, offset + 4, 4));
        struct bytes rest = bytes_from(bytes, offset + 8);
        const char *name = (const char *)rest.data;
        if (!name || !memchr(name, 0, MIN(rest.size, LONGEST_STREAM_NAME)))
            break;
        if (strcmp(name, "#~") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#US") == 0)
            metadata->literals = stream;
        offset += 8 + strlen(name) / 4 * 4 + 4;
    }
    return parse_tables(metadata, tables) ||
           error_fail(error, "its metadata is damaged, or not as compilers write it");
}

struct tokens metadata_all(const struct metadata *metadata, enum metadata_table table)
{
    return (struct tokens){token_of(table, 1), token_of(table, metadata->tables[table].count + 1)};
}

static uint8_t kind_of(enum metadata_column column)
{
    return schemas[column >> 8][column & 0xff];
}

static uint32_t raw_cell(const struct metadata *metadata, uint32_t token,
                         enum metadata_column column)
{
    if (token >> 24 != column >> 8 || !token_row(token))
        return 0;
    const __typeof__(metadata->tables[0]) *rows = &metadata->tables[column >> 8];
    const uint8_t *offset = &rows->offsets[column & 0xff];
    return bytes_number(rows->bytes, (uint64_t)(token_row(token) - 1) * rows->row_bytes + offset[0],
                        offset[1] - offset[0]);
}

uint32_t metadata_number(const struct metadata *metadata, uint32_t token,
                         enum metadata_column column)
{
    uint32_t cell = raw_cell(metadata, token, column);
    uint8_t kind = kind_of(column);
    if (kind < U16)
        return cell ? token_of(kind, cell) : 0;
    if (kind <= BLOB)
        return cell;
    const struct coding *coding = &codings[kind];
    uint32_t tag = cell & ((1U << coding->bits) - 1), row = cell >> coding->bits;
    return row && tag < coding->count ? token_of(coding->tables[tag], row) : 0;
}

const char *metadata_string(const struct metadata *metadata, uint32_t token,
                            enum metadata_column column)
{
    uint32_t offset = raw_cell(metadata, token, column);
    struct bytes rest = bytes_from(metadata->strings, offset);
    return offset && rest.size && memchr(rest.data, 0, MIN(rest.size, LONGEST_STRING))
               ? (const char *)rest.data
               : "";
}

bool metadata_take_number(struct bytes *bytes, uint32_t *number)
{
    uint32_t first = bytes_number(*bytes, 0, 1);
    size_t length = first < 0x80 ? 1 : (first < 0xc0 ? 2 : 4);
    bool is_whole = length <= bytes->size && first < 0xe0;
    *number = first & (length == 1 ? 0x7f : 0x3f);
    for (size_t i = 1; i < length; i++)
        *number = *number << 8 | bytes_number(*bytes, i, 1);
    *bytes = bytes_from(*bytes, length);
    return is_whole;
}

static struct bytes blob_at(struct bytes heap, uint32_t offset)
{
    uint32_t size = 0;
    struct bytes rest = bytes_from(heap, offset);
    return offset && metadata_take_number(&rest, &size) ? bytes_slice(rest, 0, size)
                                                        : (struct bytes){0};
}

struct bytes metadata_blob(const struct metadata *metadata, uint32_t token,
                           enum metadata_column column)
{
    return blob_at(metadata->blobs, raw_cell(metadata, token, column));
}

struct bytes metadata_literal(const struct metadata *metadata, uint32_t token)
{
    return blob_at(metadata->literals, token_row(token));
}

struct tokens metadata_list(const struct metadata *metadata, uint32_t token,
                            enum metadata_column column)
{
    struct tokens all = metadata_all(metadata, kind_of(column));
    uint32_t first = metadata_number(metadata, token, column);
    uint32_t end = metadata_number(metadata, token + 1, column);
    return first ? (struct tokens){first, end ? MIN(end, all.end) : all.end} : (struct tokens){0};
}

/* The first row whose cell is more than `cell`. */
static uint32_t upper_bound(const struct metadata *metadata, enum metadata_column column,
                            uint32_t cell)
{
    struct tokens range = metadata_all(metadata, column >> 8);
    while (range.first < range.end) {
        uint32_t middle = range.first + (range.end - range.first) / 2;
        if (raw_cell(metadata, middle, column) <= cell)
            range.first = middle + 1;
        else
            range.end = middle;
    }
    return range.first;
}

uint32_t metadata_list_owner(const struct metadata *metadata, enum metadata_column column,
                             uint32_t member)
{
    uint32_t owner = upper_bound(metadata, column, token_row(member)) - 1;
    return token_row(owner) ? owner : 0;
}

struct tokens metadata_find(const struct metadata *metadata, enum metadata_column column,
                            uint32_t owner)
{
    const struct coding *coding = &codings[kind_of(column)];
    uint32_t cell = token_table(owner) == kind_of(column) ? token_row(owner) : 0;
    for (uint32_t tag = 0; tag < coding->count; tag++)
        if (coding->tables[tag] == token_table(owner))
            cell = token_row(owner) << coding->bits | tag;
    if (!cell)
        return (struct tokens){0};
    return (struct tokens){upper_bound(metadata, column, cell - 1),
                           upper_bound(metadata, column, cell)};
}
