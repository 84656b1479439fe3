#include "collectors/arguments/sequences.h"

#include "base/text.h"
#include "collectors/arch/machine.h"
#include "collectors/arguments/scopes.h"

#include <dwarf.h>
#include <string.h>

/* The names are globs. The data is the first pointer in its member. */
static const struct known_type {
    const char *name, *data, *length;
    enum sequence_form form;
    bool is_text;
} known_types[] = {
    /* libstdc++ */
    {"basic_string<char,*", "_M_p", "_M_string_length", SEQUENCE_COUNTED, true},
    {"basic_string<char,*", "_M_p", NULL, SEQUENCE_TERMINATED, true},
    {"basic_string_view<char,*", "_M_str", "_M_len", SEQUENCE_COUNTED, true},
    {"vector<*", "_M_start", "_M_finish", SEQUENCE_RANGE, false},
    {"span<*", "_M_ptr", "_M_extent_value", SEQUENCE_COUNTED, false},
    {"shared_ptr<*", "_M_ptr", NULL, SEQUENCE_POINTER, false},
    {"unique_ptr<*", "_M_t", NULL, SEQUENCE_POINTER, false},
    /* libc++ */
    {"basic_string<char,*", "__data_", "__size_", SEQUENCE_SHORT_STRING, true},
    {"basic_string_view<char,*", "__data*", "__size*", SEQUENCE_COUNTED, true},
    {"vector<*", "__begin_", "__end_", SEQUENCE_RANGE, false},
    {"span<*", "__data*", "__size*", SEQUENCE_COUNTED, false},
    {"shared_ptr<*", "__ptr_", NULL, SEQUENCE_POINTER, false},
    {"unique_ptr<*", "__ptr_", NULL, SEQUENCE_POINTER, false},
    /* Rust */
    {"&str", "data_ptr", "length", SEQUENCE_COUNTED, true},
    {"&mut str", "data_ptr", "length", SEQUENCE_COUNTED, true},
    {"*Box<str,*", "data_ptr", "length", SEQUENCE_COUNTED, true},
    {"&std::path::Path", "data_ptr", "length", SEQUENCE_COUNTED, true},
    {"&*[*]", "data_ptr", "length", SEQUENCE_COUNTED, false},
    {"*Box<[*", "data_ptr", "length", SEQUENCE_COUNTED, false},
    {"String", "buf", "len", SEQUENCE_COUNTED, true},
    {"Vec<*", "buf", "len", SEQUENCE_COUNTED, false},
    {"Arc<*", "ptr", NULL, SEQUENCE_POINTER, false},
    {"Rc<*", "ptr", NULL, SEQUENCE_POINTER, false},
    /* Go */
    {"*", "str", "len", SEQUENCE_COUNTED, true},
    {"*", "array", "len", SEQUENCE_COUNTED, false},
};

enum {
    GO_KIND = 0x2900, /* an attribute */
    GO_KIND_SLICE = 23,
    GO_KIND_STRING = 24,
    SHORT_STRING_DATA_OFFSET = 16,
};

/* The first member at any depth with this name; for NULL, the first pointer. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static bool find_nested(struct type_reader *reader, Dwarf_Die type, const char *glob, int depth,
                        struct member *found)
{
    struct members members = {0};
    if (depth < TYPE_MAX_DEPTH)
        type_members(reader, type, &members);
    bool is_found = false;
    for (size_t i = 0; i < members.count && !is_found; i++) {
        const struct member *member = &members.items[i];
        if (member->is_virtual || member->is_unplaced)
            continue;
        *found = *member;
        is_found = glob ? text_glob(glob, member->name) : type_kind(member->type) == TYPE_POINTER;
        if (!is_found && (is_found = find_nested(reader, member->type, glob, depth + 1, found)))
            found->offset += member->offset;
    }
    vec_finish(&members);
    return is_found;
}

static bool find_pointer(struct type_reader *reader, Dwarf_Die type, const char *glob,
                         struct member *pointer)
{
    struct member holder;
    if (!find_nested(reader, type, glob, 0, &holder))
        return false;
    *pointer = holder;
    if (type_kind(holder.type) == TYPE_POINTER)
        return true;
    bool is_found = find_nested(reader, holder.type, NULL, 0, pointer);
    pointer->offset += holder.offset;
    return is_found;
}

static Dwarf_Die first_template_argument(Dwarf_Die type)
{
    Dwarf_Die child;
    for (int end = dwarf_child(&type, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return entry_type(child);
    return (Dwarf_Die){0};
}

/* What the table alone cannot say. False if the type only looks like the known one. */
static bool refine(struct type_reader *reader, Dwarf_Die type, const struct known_type *known,
                   struct sequence *sequence)
{
    uint64_t go_kind = 0;
    struct member item;
    if (strcmp(known->name, "*") == 0)
        return entry_number(type, GO_KIND, &go_kind) &&
               go_kind == (known->is_text ? GO_KIND_STRING : GO_KIND_SLICE);
    if (strcmp(known->name, "Vec<*") == 0)
        sequence->item = first_template_argument(type);
    if (strcmp(known->name, "String") == 0)
        return find_nested(reader, type, "vec", 0, &item);
    if (strcmp(known->name, "unique_ptr<*") == 0)
        return type_size(type) == MACHINE_WORD;
    if (strcmp(known->data, "ptr") == 0) { /* Rust keeps the counts before the item */
        if (!find_nested(reader, sequence->item, *known->name == 'A' ? "data" : "value", 0, &item))
            return false;
        sequence->item = item.type;
        sequence->item_offset = item.offset;
    }
    return true;
}

/* Its first `__data_` is the pointer of a long string, or else the characters of a short one. An
 * alternate layout, which has the text first, is not read. */
static bool is_short_string(struct type_reader *reader, Dwarf_Die type)
{
    struct member long_form, data;
    return find_nested(reader, type, "__l", 0, &long_form) &&
           find_nested(reader, long_form.type, "__data_", 0, &data) &&
           long_form.offset + data.offset == SHORT_STRING_DATA_OFFSET;
}

static bool is_known_type(struct type_reader *reader, Dwarf_Die type,
                          const struct known_type *known, struct sequence *sequence)
{
    *sequence = (struct sequence){.form = known->form, .is_text = known->is_text};
    if (known->form == SEQUENCE_SHORT_STRING)
        return is_short_string(reader, type);
    struct member data, length = {0};
    if (!find_pointer(reader, type, known->data, &data) ||
        (known->length && (!find_nested(reader, type, known->length, 0, &length) ||
                           type_size(length.type) != MACHINE_WORD)))
        return false;
    sequence->data_offset = data.offset;
    sequence->length_offset = length.offset;
    sequence->item = type_target(data.type);
    return refine(reader, type, known, sequence);
}

/* Clang leaves the members of std::string to the debug information of the library. */
static bool is_declared_string(Dwarf_Die type)
{
    return type_is_declaration(type) &&
           text_glob("basic_string<char,*", entry_name(type_bare(type)));
}

static struct sequence declared_string(struct type_reader *reader, Dwarf_Die type)
{
    char *name = scope_qualified_name(reader, type);
    struct sequence sequence = {.is_text = true, .length_offset = MACHINE_WORD};
    if (text_glob("std::__cxx11::basic_string<*", name))
        sequence.form = SEQUENCE_COUNTED;
    else if (text_glob("std::__1::basic_string<*", name))
        sequence.form = SEQUENCE_SHORT_STRING;
    else if (text_glob("std::basic_string<*", name))
        sequence.form = SEQUENCE_TERMINATED;
    free(name);
    return sequence.form ? sequence : (struct sequence){0};
}

struct sequence sequence_of(struct type_reader *reader, Dwarf_Die type)
{
    type = type_bare(type);
    if (type_kind(type) != TYPE_RECORD)
        return (struct sequence){0};
    const char *name = entry_name(type);
    if (is_declared_string(type))
        return declared_string(reader, type);
    struct sequence sequence;
    for (const struct known_type *known = known_types; known < known_types + COUNT_OF(known_types);
         known++) {
        bool has_name = strcmp(known->name, "*") == 0 ? dwarf_hasattr(&type, GO_KIND)
                                                      : text_glob(known->name, name);
        if (has_name && is_known_type(reader, scope_definition(reader, type), known, &sequence))
            return sequence;
    }
    /* Clang may describe libstdc++'s string, but leave out the struct that holds its pointer. */
    if (text_glob("basic_string<char,*", name) && type_size(type) == 4 * MACHINE_WORD) {
        sequence = declared_string(reader, type);
        if (sequence.form == SEQUENCE_COUNTED)
            return sequence;
    }
    return (struct sequence){0};
}

uint32_t sequence_item_size(struct type_reader *reader, const struct sequence *sequence)
{
    if (!is_declared_string(sequence->item))
        return type_size(scope_definition(reader, sequence->item));
    static const uint8_t words[] = {
        [SEQUENCE_COUNTED] = 4, [SEQUENCE_TERMINATED] = 1, [SEQUENCE_SHORT_STRING] = 3};
    return words[declared_string(reader, type_bare(sequence->item)).form] * MACHINE_WORD;
}
