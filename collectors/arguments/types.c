#include "collectors/arguments/types.h"

#include "collectors/arch/machine.h"

#include <dwarf.h>
#include <string.h>

enum {
    BUDGET = 500000,
    MOST_ENUMERATORS = 8192,
    LARGEST_TYPE_BYTES = 1 << 30,
    GO_EMBEDDED_FIELD = 0x2903, /* an attribute */
};

struct type_reader type_reader_of(struct image *image)
{
    return (struct type_reader){image, BUDGET};
}

bool type_reader_spend(struct type_reader *reader)
{
    return reader->budget && reader->budget--;
}

static int tag_of(Dwarf_Die entry)
{
    return entry.addr ? dwarf_tag(&entry) : DW_TAG_unspecified_type;
}

static bool is_alias(Dwarf_Die type)
{
    int tag = tag_of(type);
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

Dwarf_Die type_bare(Dwarf_Die type)
{
    for (int depth = 0; is_alias(type); depth++)
        type = depth < 2 * TYPE_MAX_DEPTH ? entry_type(type) : (Dwarf_Die){0};
    return type;
}

bool type_is_const(Dwarf_Die type)
{
    for (int depth = 0; depth < TYPE_MAX_DEPTH && is_alias(type); depth++, type = entry_type(type))
        if (tag_of(type) == DW_TAG_const_type)
            return true;
    return false;
}

static enum type_kind base_kind(Dwarf_Die type)
{
    uint64_t encoding = 0;
    entry_number(type, DW_AT_encoding, &encoding);
    switch (encoding) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return TYPE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return TYPE_UNSIGNED;
    case DW_ATE_boolean:
        return TYPE_BOOLEAN;
    case DW_ATE_float:
        return TYPE_REAL;
    case DW_ATE_complex_float:
        return TYPE_COMPLEX;
    default:
        return TYPE_OTHER;
    }
}

enum type_kind type_kind(Dwarf_Die type)
{
    type = type_bare(type);
    switch (tag_of(type)) {
    case DW_TAG_base_type:
        return base_kind(type);
    case DW_TAG_enumeration_type:
        return base_kind(type_bare(entry_type(type))) == TYPE_SIGNED || !entry_type(type).addr
                   ? TYPE_SIGNED
                   : TYPE_UNSIGNED;
    case DW_TAG_pointer_type:
        return TYPE_POINTER;
    case DW_TAG_subroutine_type: /* Go's is a pointer, and has a size */
        return dwarf_hasattr(&type, DW_AT_byte_size) ? TYPE_POINTER : TYPE_OTHER;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return TYPE_REFERENCE;
    case DW_TAG_array_type:
        return TYPE_ARRAY;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return TYPE_RECORD;
    default:
        return TYPE_OTHER;
    }
}

uint32_t type_size(Dwarf_Die type)
{
    uint64_t count = 1;
    for (int depth = 0; depth < TYPE_MAX_DEPTH; depth++) {
        type = type_bare(type);
        enum type_kind kind = type_kind(type);
        uint64_t size = kind == TYPE_POINTER || kind == TYPE_REFERENCE ? MACHINE_WORD : 0;
        if (size || entry_number(type, DW_AT_byte_size, &size))
            return size <= LARGEST_TYPE_BYTES && size * count <= LARGEST_TYPE_BYTES
                       ? (uint32_t)(size * count)
                       : 0;
        uint64_t lengths[TYPE_MAX_DEPTH];
        for (size_t i = kind == TYPE_ARRAY ? type_dimensions(type, lengths) : 0; i-- > 0;)
            count = MIN(count * lengths[i], LARGEST_TYPE_BYTES + 1);
        if (kind != TYPE_ARRAY && tag_of(type) != DW_TAG_enumeration_type)
            break;
        type = entry_type(type);
    }
    return 0;
}

Dwarf_Die type_target(Dwarf_Die type)
{
    return entry_type(type_bare(type));
}

bool type_is_character(Dwarf_Die type)
{
    /* These are characters to the compiler, and bytes to the programmer. */
    for (int depth = 0; depth < TYPE_MAX_DEPTH && is_alias(type); depth++) {
        if (strstr(entry_name(type), "int8"))
            return false;
        type = entry_type(type);
    }
    return tag_of(type) == DW_TAG_base_type && type_size(type) == 1 &&
           strstr(entry_name(type), "char");
}

bool type_is_declaration(Dwarf_Die type)
{
    type = type_bare(type);
    return type_kind(type) == TYPE_RECORD && dwarf_hasattr(&type, DW_AT_declaration);
}

size_t type_dimensions(Dwarf_Die array, uint64_t lengths[TYPE_MAX_DEPTH])
{
    array = type_bare(array);
    size_t count = 0;
    Dwarf_Die range;
    for (int end = dwarf_child(&array, &range); !end && count < TYPE_MAX_DEPTH;
         end = dwarf_siblingof(&range, &range)) {
        uint64_t length = 0;
        if (!entry_number(range, DW_AT_count, &length) &&
            entry_number(range, DW_AT_upper_bound, &length))
            length++;
        lengths[count++] = length <= LARGEST_TYPE_BYTES ? length : 0;
    }
    if (!count)
        lengths[count++] = 0;
    return count;
}

/* As a field's number holds it: cut to the type's size, and then extended by its sign. */
static uint64_t as_captured(uint64_t number, uint32_t size, bool is_signed)
{
    if (!size || size >= sizeof number)
        return number;
    uint64_t top = UINT64_C(1) << (size * 8 - 1);
    number &= 2 * top - 1;
    return is_signed ? (number ^ top) - top : number;
}

struct enumerators type_enumerators(Dwarf_Die type, struct arena *arena)
{
    type = type_bare(type);
    if (tag_of(type) != DW_TAG_enumeration_type)
        return (struct enumerators){0};
    uint32_t size = type_size(type);
    bool is_signed = type_kind(type) == TYPE_SIGNED;
    VEC(struct enumerator) found = {0};
    Dwarf_Die child;
    for (int end = dwarf_child(&type, &child); !end && found.count < MOST_ENUMERATORS;
         end = dwarf_siblingof(&child, &child)) {
        uint64_t number = 0;
        if (dwarf_tag(&child) == DW_TAG_enumerator &&
            entry_number(child, DW_AT_const_value, &number))
            vec_push(&found, (struct enumerator){arena_printf(arena, "%.255s", entry_name(child)),
                                                 as_captured(number, size, is_signed)});
    }
    struct enumerators enumerators = {arena_copy_vec(arena, &found), found.count};
    vec_finish(&found);
    return enumerators;
}

/* Compilers write: dup, deref, N, minus, deref, plus. */
static bool place_virtual_base(struct member *member, const Dwarf_Op *steps, size_t count)
{
    if (count != 6 || steps[0].atom != DW_OP_dup || steps[1].atom != DW_OP_deref ||
        steps[3].atom != DW_OP_minus || steps[4].atom != DW_OP_deref || steps[5].atom != DW_OP_plus)
        return false;
    bool is_literal = steps[2].atom >= DW_OP_lit0 && steps[2].atom <= DW_OP_lit31;
    member->offset = -(is_literal ? (uint64_t)steps[2].atom - DW_OP_lit0 : steps[2].number);
    member->is_virtual = true;
    return true;
}

static bool place_member(struct member *member, Dwarf_Die entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (!dwarf_attr(&entry, DW_AT_data_member_location, &attribute) ||
        dwarf_formudata(&attribute, &member->offset) == 0)
        return member->offset <= LARGEST_TYPE_BYTES;
    if (dwarf_getlocation(&attribute, &steps, &count) != 0)
        return false;
    if (count != 1 || steps->atom != DW_OP_plus_uconst)
        return place_virtual_base(member, steps, count);
    member->offset = steps->number;
    return member->offset <= LARGEST_TYPE_BYTES;
}

static bool place_bits(struct member *member, Dwarf_Die entry)
{
    uint64_t size = 0, first = 0, from_top = 0, unit = type_size(member->type);
    if (!entry_number(entry, DW_AT_bit_size, &size))
        return true;
    /* Before DWARF 5, bits are counted from the most significant of a storage unit. */
    if (!entry_number(entry, DW_AT_data_bit_offset, &first) &&
        entry_number(entry, DW_AT_bit_offset, &from_top)) {
        entry_number(entry, DW_AT_byte_size, &unit);
        first = unit * 8 - from_top - size;
    }
    member->offset += first / 8;
    member->bit_offset = first % 8;
    member->bit_size = (uint32_t)size;
    return size && size <= 64 - first % 8 && member->offset <= LARGEST_TYPE_BYTES;
}

void type_members(struct type_reader *reader, Dwarf_Die type, struct members *members)
{
    type = type_bare(type);
    if (type_kind(type) != TYPE_RECORD)
        return;
    Dwarf_Die child;
    for (int end = dwarf_child(&type, &child); !end && type_reader_spend(reader);
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            entry_flag(child, DW_AT_declaration))
            continue;
        struct member member = {.name = entry_name(child), .type = entry_type(child)};
        member.lends_members = !*member.name || entry_flag(child, GO_EMBEDDED_FIELD);
        member.is_unplaced = !place_member(&member, child) || !place_bits(&member, child);
        vec_push(members, member);
    }
}
