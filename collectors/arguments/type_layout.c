#include "collectors/arguments/type_layout.h"

#include "collectors/arguments/scopes.h"
#include "collectors/arguments/sequences.h"

#include <dwarf.h>
#include <string.h>

enum {
    LONG_REAL_BYTES = 16,
    LARGEST_ALIGNMENT = 4096,
    DECLARED_STRING_BYTES = 32, /* at most */
};

static void add_scalar(struct type_layout *layout, enum scalar_kind kind, uint64_t offset,
                       uint32_t size, uint32_t alignment)
{
    layout->alignment = MAX(layout->alignment, alignment);
    layout->is_packed |= offset % alignment != 0;
    layout->has_more_scalars |= layout->count == LOCATION_MAX_PIECES;
    if (!layout->has_more_scalars)
        layout->items[layout->count++] = (struct scalar){kind, (uint32_t)offset, size};
}

/* Whether the member function is the destructor of its class, or copies or moves it. */
static bool is_special(Dwarf_Die function, Dwarf_Die class)
{
    const char *name = entry_name(function), *class_name = entry_name(class);
    size_t length = strcspn(class_name, "<");
    if (*name == '~')
        return true;
    if (strncmp(name, class_name, length) != 0 || name[length])
        return false;
    size_t count = 0;
    bool takes_own_class = false;
    Dwarf_Die child;
    for (int end = dwarf_child(&function, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || entry_flag(child, DW_AT_artificial))
            continue;
        Dwarf_Die type = entry_type(child);
        count++;
        takes_own_class = type_kind(type) == TYPE_REFERENCE &&
                          strcmp(entry_name(type_bare(type_target(type))), class_name) == 0;
    }
    return count == 1 && takes_own_class;
}

/* Clang says whether a class may be copied as bytes. With GCC that follows from its members. */
static bool read_copying(struct type_reader *reader, Dwarf_Die class, struct type_layout *layout)
{
    uint64_t number = 0;
    if (entry_number(class, DW_AT_calling_convention, &number)) {
        layout->has_address |= number == DW_CC_pass_by_reference;
        return true;
    }
    bool has_deleted = false;
    Dwarf_Die child;
    for (int end = dwarf_child(&class, &child); !end && type_reader_spend(reader);
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        layout->has_address |= entry_number(child, DW_AT_virtuality, &number) && number;
        if (tag == DW_TAG_variant_part)
            return false;
        if (tag != DW_TAG_subprogram || entry_flag(child, DW_AT_artificial) ||
            (entry_number(child, DW_AT_defaulted, &number) && number == DW_DEFAULTED_in_class) ||
            !is_special(child, class))
            continue;
        has_deleted |= entry_flag(child, DW_AT_deleted);
        layout->has_address |= !entry_flag(child, DW_AT_deleted);
    }
    return layout->has_address || !has_deleted;
}

static bool add_type(struct type_reader *reader, Dwarf_Die type, uint64_t offset, int depth,
                     struct type_layout *layout);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static bool add_record(struct type_reader *reader, Dwarf_Die type, uint64_t offset, int depth,
                       struct type_layout *layout)
{
    if (type_is_declaration(type) && sequence_of(reader, type).is_text) {
        layout->has_address = true;
        layout->size = MAX(layout->size, DECLARED_STRING_BYTES);
        return true;
    }
    type = type_bare(scope_definition(reader, type));
    if (!depth)
        layout->size = type_size(type);
    bool is_certain = !type_is_declaration(type) && read_copying(reader, type, layout);
    struct members members = {0};
    type_members(reader, type, &members);
    vec_each(member, &members) {
        if (layout->has_address)
            break;
        if (member->bit_size)
            add_scalar(layout, SCALAR_INTEGER, offset + member->offset,
                       (member->bit_offset + member->bit_size + 7) / 8, 1);
        else
            is_certain &=
                add_type(reader, member->type, offset + member->offset, depth + 1, layout);
        is_certain &= !member->is_unplaced;
    }
    vec_finish(&members);
    return is_certain || layout->has_address;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static bool add_array(struct type_reader *reader, Dwarf_Die type, uint64_t offset, int depth,
                      struct type_layout *layout)
{
    Dwarf_Die item = type_target(type);
    uint32_t item_size = type_size(item);
    size_t count = item_size ? type_size(type) / item_size : 0;
    layout->has_array |= count > 1;
    bool is_certain = !entry_flag(type_bare(type), DW_AT_GNU_vector);
    for (size_t i = 0; is_certain && i < MIN(count, LOCATION_MAX_PIECES + 1); i++)
        is_certain = add_type(reader, item, offset + i * item_size, depth + 1, layout);
    return is_certain;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static bool add_type(struct type_reader *reader, Dwarf_Die type, uint64_t offset, int depth,
                     struct type_layout *layout)
{
    if (depth == TYPE_MAX_DEPTH || !type_reader_spend(reader))
        return false;
    uint64_t alignment = 0;
    if (entry_number(type_bare(type), DW_AT_alignment, &alignment))
        layout->alignment = MAX(layout->alignment, (uint32_t)MIN(alignment, LARGEST_ALIGNMENT));
    uint32_t size = type_size(type);
    bool is_word = size && size <= MACHINE_WORD;
    switch (type_kind(type)) {
    case TYPE_RECORD:
        return add_record(reader, type, offset, depth, layout);
    case TYPE_ARRAY:
        return add_array(reader, type, offset, depth, layout);
    case TYPE_COMPLEX:
        if (size < 2 || size > 2 * MACHINE_WORD)
            return false;
        add_scalar(layout, SCALAR_REAL, offset, size / 2, size / 2);
        add_scalar(layout, SCALAR_REAL, offset + size / 2, size / 2, size / 2);
        return true;
    case TYPE_REAL:
        if (!is_word && (size != LONG_REAL_BYTES || !strstr(entry_name(type_bare(type)), "long")))
            return false;
        add_scalar(layout, is_word ? SCALAR_REAL : SCALAR_LONG_REAL, offset, size, size);
        return true;
    case TYPE_OTHER:
        return false;
    default: /* Compilers differ on 128-bit integers. */
        if (is_word)
            add_scalar(layout, SCALAR_INTEGER, offset, size, size);
        return is_word;
    }
}

bool type_layout_read(struct type_reader *reader, Dwarf_Die type, struct type_layout *layout)
{
    *layout = (struct type_layout){.size = type_size(type), .alignment = 1};
    return add_type(reader, type, 0, 0, layout) && reader->budget;
}
