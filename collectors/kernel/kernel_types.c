#include "collectors/kernel/kernel_types.h"

#include "base/table.h"
#include "base/vec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_NESTING = 64
};

struct ids VEC_OF(uint32_t);

/* The kernel's file is read as a stream, so that none of it stays in memory. */
struct reader {
    FILE *file;
    struct btf_header header;
    char *name; /* the last one read */
    size_t name_capacity;
    struct ids positions; /* by the kernel's id, less one */
    struct table copies;  /* the kernel's id to the excerpt's */
    struct btf *excerpt;
};

const char *kernel_types_init(struct kernel_types *types)
{
    types->kernel = fopen("/sys/kernel/btf/vmlinux", "re");
    types->excerpt_fd = types->kernel ? memfd_create("kernel-types", MFD_CLOEXEC) : -1;
    snprintf(types->excerpt_path, sizeof types->excerpt_path, "/proc/self/fd/%d",
             types->excerpt_fd);
    return types->excerpt_fd < 0 ? NULL : types->excerpt_path;
}

void kernel_types_finish(struct kernel_types *types)
{
    if (types->kernel)
        fclose(types->kernel);
    if (types->excerpt_fd >= 0)
        close(types->excerpt_fd);
}

static bool seek(const struct reader *reader, uint32_t section, uint32_t offset)
{
    return fseek(reader->file, (long)reader->header.hdr_len + section + offset, SEEK_SET) == 0;
}

static bool take(const struct reader *reader, void *place, size_t bytes)
{
    return fread_unlocked(place, 1, bytes, reader->file) == bytes;
}

/* With its NUL; not positive at the end of the file. */
static ssize_t take_name(struct reader *reader)
{
    return getdelim(&reader->name, &reader->name_capacity, '\0', reader->file);
}

static const char *name_at(struct reader *reader, uint32_t offset)
{
    return seek(reader, reader->header.str_off, offset) && take_name(reader) > 0 ? reader->name
                                                                                 : NULL;
}

/* Notes where the kernel keeps each name of `wanted`, with the kind of type that is sought. */
static bool find_names(struct reader *reader, const struct table *wanted, struct table *by_offset)
{
    if (!seek(reader, reader->header.str_off, 0))
        return false;
    for (uint32_t offset = 0; offset < reader->header.str_len;) {
        ssize_t size = take_name(reader);
        if (size <= 0)
            return false;
        void *kind = table_get(wanted, hash_text(0, reader->name));
        if (kind)
            table_put(by_offset, offset, kind);
        offset += (uint32_t)size;
    }
    return true;
}

/* What follows a type's head; negative for a kind that is not known here. */
static ssize_t tail_bytes(const struct btf_type *type)
{
    switch (btf_kind(type)) {
    case BTF_KIND_PTR:
    case BTF_KIND_FWD:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_FUNC:
    case BTF_KIND_FLOAT:
    case BTF_KIND_TYPE_TAG:
        return 0;
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
        return sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof(struct btf_array);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
        return (ssize_t)(btf_vlen(type) * sizeof(uint32_t[2]));
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64:
        return (ssize_t)(btf_vlen(type) * sizeof(uint32_t[3]));
    default:
        return -1;
    }
}

static bool skip(const struct reader *reader, size_t bytes)
{
    char ignored[256];
    for (; bytes > sizeof ignored; bytes -= sizeof ignored)
        if (!take(reader, ignored, sizeof ignored))
            return false;
    return take(reader, ignored, bytes);
}

/* Notes where each type is, and which have a name and kind that is sought. */
static bool find_types(struct reader *reader, const struct table *by_offset, struct ids *structs,
                       uint32_t *function_id)
{
    if (!seek(reader, reader->header.type_off, 0))
        return false;
    for (uint32_t offset = 0; offset < reader->header.type_len;) {
        struct btf_type type;
        ssize_t tail = take(reader, &type, sizeof type) ? tail_bytes(&type) : -1;
        if (tail < 0 || !skip(reader, (size_t)tail))
            return false;
        vec_push(&reader->positions, offset);
        offset += (uint32_t)(sizeof type + (size_t)tail);
        if ((uintptr_t)table_get(by_offset, type.name_off) != btf_kind(&type))
            continue;
        if (btf_is_func(&type))
            *function_id = (uint32_t)reader->positions.count;
        else
            vec_push(structs, (uint32_t)reader->positions.count);
    }
    return true;
}

/* These return an id in the excerpt, or a negative number. */
static int copy_type(struct reader *reader, uint32_t id, int depth);

static int copy_struct(struct reader *reader, const struct btf_type *type, int depth)
{
    size_t count = btf_vlen(type);
    struct btf_member *members = xcalloc(count + 1, sizeof *members);
    bool ok = take(reader, members, count * sizeof *members);
    /* Members are added right after their struct, so their types come first. */
    for (size_t i = 0; ok && i < count; i++) {
        int copy = copy_type(reader, members[i].type, depth);
        members[i].type = (uint32_t)copy;
        ok = copy > 0;
    }
    const char *name = ok ? name_at(reader, type->name_off) : NULL;
    int id = -1;
    if (name)
        id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(reader->excerpt, name,
                                                                     type->size);
    for (size_t i = 0; id > 0 && i < count; i++) {
        uint32_t offset = members[i].offset;
        uint32_t bit = btf_kflag(type) ? BTF_MEMBER_BIT_OFFSET(offset) : offset;
        uint32_t width = btf_kflag(type) ? BTF_MEMBER_BITFIELD_SIZE(offset) : 0;
        name = name_at(reader, members[i].name_off);
        if (!name || btf__add_field(reader->excerpt, name, (int)members[i].type, bit, width) != 0)
            id = -1;
    }
    free(members);
    return id;
}

static int copy_array(struct reader *reader, int depth)
{
    struct btf_array array;
    if (!take(reader, &array, sizeof array))
        return -1;
    int index = copy_type(reader, array.index_type, depth);
    int item = copy_type(reader, array.type, depth);
    return index < 0 || item < 0 ? -1 : btf__add_array(reader->excerpt, index, item, array.nelems);
}

static int copy_number(struct reader *reader, const struct btf_type *type)
{
    uint32_t form = 0;
    if (btf_is_int(type) && !take(reader, &form, sizeof form))
        return -1;
    const char *name = name_at(reader, type->name_off);
    if (!name)
        return -1;
    if (btf_is_int(type))
        return btf__add_int(reader->excerpt, name, type->size, BTF_INT_ENCODING(form));
    return btf_is_float(type) ? btf__add_float(reader->excerpt, name, type->size)
                              : btf__add_enum(reader->excerpt, name, type->size);
}

static int copy_type(struct reader *reader, uint32_t id, int depth)
{
    int copy = (int)(intptr_t)table_get(&reader->copies, id);
    if (copy)
        return copy;
    struct btf_type type;
    if (++depth > MOST_NESTING || id - 1 >= reader->positions.count ||
        !seek(reader, reader->header.type_off, reader->positions.items[id - 1]) ||
        !take(reader, &type, sizeof type))
        return -1;
    if (btf_is_mod(&type) || btf_is_typedef(&type))
        copy = copy_type(reader, type.type, depth);
    else if (btf_is_ptr(&type))
        copy = btf__add_ptr(reader->excerpt, 0);
    else if (btf_is_array(&type))
        copy = copy_array(reader, depth);
    else if (btf_is_composite(&type))
        copy = copy_struct(reader, &type, depth);
    else
        copy = copy_number(reader, &type);
    table_put(&reader->copies, id, (void *)(intptr_t)copy);
    return copy;
}

static bool make_excerpt(struct reader *reader, const struct table *wanted, uint32_t *function_id)
{
    struct table by_offset = {0};
    struct ids structs = {0};
    bool ok = take(reader, &reader->header, sizeof reader->header) &&
              reader->header.magic == BTF_MAGIC && reader->header.version == BTF_VERSION &&
              find_names(reader, wanted, &by_offset) &&
              find_types(reader, &by_offset, &structs, function_id);
    vec_each(id, &structs)
        ok = ok && copy_type(reader, *id, 0) > 0;
    vec_finish(&structs);
    table_finish(&by_offset);
    return ok;
}

/* Returns the function's id if it has come across it. */
static uint32_t write_excerpt(const struct kernel_types *types, const struct btf *program,
                              const char *function)
{
    struct table wanted = {0};
    for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
        const struct btf_type *type = btf__type_by_id(program, id);
        if (btf_is_struct(type) && type->name_off)
            table_put(&wanted, hash_text(0, btf__name_by_offset(program, type->name_off)),
                      (void *)BTF_KIND_STRUCT);
    }
    if (function)
        table_put(&wanted, hash_text(0, function), (void *)BTF_KIND_FUNC);

    struct reader reader = {.file = types->kernel, .excerpt = btf__new_empty()};
    uint32_t function_id = 0;
    uint32_t size = 0;
    const void *bytes = reader.excerpt && make_excerpt(&reader, &wanted, &function_id)
                            ? btf__raw_data(reader.excerpt, &size)
                            : NULL;
    if (!bytes || write(types->excerpt_fd, bytes, size) != (ssize_t)size)
        dup3(fileno(types->kernel), types->excerpt_fd, O_CLOEXEC);

    btf__free(reader.excerpt);
    free(reader.name);
    vec_finish(&reader.positions);
    table_finish(&reader.copies);
    table_finish(&wanted);
    return function_id;
}

uint32_t kernel_types_select(struct kernel_types *types, const struct btf *program,
                             const char *function)
{
    uint32_t id = types->excerpt_fd < 0 ? 0 : write_excerpt(types, program, function);
    if (id || !function)
        return id;
    struct btf *whole = btf__load_vmlinux_btf();
    int found = whole ? btf__find_by_name_kind(whole, function, BTF_KIND_FUNC) : 0;
    btf__free(whole);
    return (uint32_t)MAX(found, 0);
}
