#include "collectors/runtimes/dotnet/metadata.h"

#include "base/vec.h"
#include "collectors/runtimes/dotnet/utf16.h"

/* The runtime sets one of these for each of its sessions. */
#define SESSION_KEYWORDS UINT64_C(0xf00000000000)

enum {
    MOST_NAME_BYTES = 256,
    MOST_NODES = 256,
    MOST_DEPTH = 8,
    TAG_OPCODE = 1,
    TAG_FIELDS_WITH_ARRAYS = 2,
};

struct reader {
    struct bytes rest;
    struct arena *arena;
    size_t *budget;
    bool names_come_first; /* the later of the two encodings */
    bool failed;
    VEC(struct trace_field) fields;
};

static bool spend(size_t *budget, size_t bytes)
{
    *budget -= MIN(*budget, bytes);
    return *budget > 0;
}

const char *metadata_take_name(struct bytes *bytes, struct arena *arena, size_t *budget)
{
    struct bytes string;
    char text[MOST_NAME_BYTES];
    if (!utf16_take(bytes, &string) ||
        !spend(budget, utf16_to_utf8(string, text, sizeof text, NULL) + 8))
        return NULL;
    return arena_strdup(arena, text);
}

static uint64_t take_number(struct reader *reader, size_t size)
{
    uint64_t number = bytes_number(reader->rest, 0, size);
    reader->failed |= reader->rest.size < size;
    reader->rest = bytes_from(reader->rest, size);
    return number;
}

static const char *take_name(struct reader *reader)
{
    const char *name = metadata_take_name(&reader->rest, reader->arena, reader->budget);
    reader->failed |= !name;
    return name ? name : "";
}

static void read_list(struct reader *reader, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_DEPTH */
static void read_type(struct reader *reader, int depth)
{
    size_t index = reader->fields.count;
    uint64_t type = take_number(reader, 4);
    reader->failed |= depth > MOST_DEPTH || index == MOST_NODES || type > TYPE_ARRAY ||
                      (type < TYPE_BOOLEAN && type != TYPE_OBJECT);
    vec_push(&reader->fields, (struct trace_field){"", (enum type_code)type, 0});
    if (!reader->failed && type == TYPE_OBJECT)
        read_list(reader, depth + 1);
    else if (!reader->failed && type == TYPE_ARRAY)
        read_type(reader, depth + 1);
    reader->fields.items[index].descendants = reader->fields.count - index - 1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_list(struct reader *reader, int depth)
{
    for (uint64_t left = take_number(reader, 4); left && !reader->failed; left--) {
        size_t index = reader->fields.count;
        const char *name = NULL;
        if (reader->names_come_first) {
            take_number(reader, 4); /* its size */
            name = take_name(reader);
        }
        read_type(reader, depth);
        reader->fields.items[index].name = name ? name : take_name(reader);
    }
}

/* From the innermost objects outwards, each puts its name before those of its members. */
static void qualify_names(struct reader *reader)
{
    struct trace_field *fields = reader->fields.items;
    for (size_t outer = reader->fields.count; outer-- > 0;) {
        const char *prefix = fields[outer].name;
        if (fields[outer].type != TYPE_OBJECT || !*prefix)
            continue;
        for (size_t i = outer + 1; i <= outer + fields[outer].descendants; i++) {
            if (spend(reader->budget, strlen(prefix) + strlen(fields[i].name) + 8))
                fields[i].name = arena_printf(reader->arena, "%s.%s", prefix, fields[i].name);
            if (fields[i].type == TYPE_ARRAY)
                i += fields[i].descendants;
        }
    }
}

static void read_tags(struct reader *reader, struct trace_type *type)
{
    for (struct bytes tags = reader->rest; !reader->failed && tags.size > 5;) {
        uint64_t size = bytes_number(tags, 0, 4);
        reader->rest = bytes_from(tags, 5);
        if (tags.data[4] == TAG_OPCODE) {
            type->opcode = (uint8_t)take_number(reader, 1);
        } else if (tags.data[4] == TAG_FIELDS_WITH_ARRAYS && !reader->fields.count) {
            reader->names_come_first = true;
            read_list(reader, 0);
        }
        tags = bytes_from(tags, 5 + size);
    }
}

struct trace_type *metadata_read(struct bytes bytes, const char *provider, struct arena *arena,
                                 size_t *budget)
{
    struct reader reader = {.rest = bytes, .arena = arena, .budget = budget};
    struct trace_type type = {.provider = provider};
    type.id = (uint32_t)take_number(&reader, 4);
    type.name = take_name(&reader);
    type.keywords = take_number(&reader, 8) & ~SESSION_KEYWORDS;
    type.version = (uint32_t)take_number(&reader, 4);
    type.level = (uint32_t)take_number(&reader, 4);
    if (reader.failed)
        return NULL;
    read_list(&reader, 0);
    read_tags(&reader, &type);
    if (reader.failed)
        reader.fields.count = 0;
    qualify_names(&reader);
    type.field_count = reader.fields.count;
    bool fits = spend(budget, sizeof type + type.field_count * sizeof *type.fields);
    type.fields = fits ? arena_copy_vec(arena, &reader.fields) : NULL;
    vec_finish(&reader.fields);
    return fits ? arena_copy(arena, &type, 1, sizeof type) : NULL;
}
