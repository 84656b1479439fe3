#include "collectors/symbols/abbreviations.h"

#include <dwarf.h>

/* Compilers write a few hundred abbreviations for a unit, with up to about twenty attributes. */
enum {
    MAX_ATTRIBUTES = 128,
    MAX_TOTAL_ABBREVIATIONS = 16 << 20,
    MAX_TOTAL_ATTRIBUTES = 128 << 20,
    UNIT_COST = 16, /* what libdw keeps for a unit itself, in abbreviations */
};

static bool take_attributes(struct abbreviation_review *review, struct bytes *rest)
{
    uint64_t name = 0, form = 0, constant = 0;
    for (int i = 0; i < MAX_ATTRIBUTES; i++, review->attribute_count++) {
        if (!bytes_take_varint(rest, &name) || !bytes_take_varint(rest, &form))
            return !rest->size;
        if (!name && !form)
            return true;
        if (form == DW_FORM_implicit_const)
            bytes_take_varint(rest, &constant);
        review->borrows_names |= (name == DW_AT_abstract_origin || name == DW_AT_specification) &&
                                 (form < DW_FORM_ref1 || form > DW_FORM_ref_udata);
    }
    return false;
}

static bool is_within_limits(const struct abbreviation_review *review)
{
    return review->count <= MAX_TOTAL_ABBREVIATIONS &&
           review->attribute_count <= MAX_TOTAL_ATTRIBUTES;
}

bool abbreviations_review(struct abbreviation_review *review, struct bytes table)
{
    review->borrows_names = review->has_scopes = false;
    review->count += UNIT_COST;
    for (uint64_t code = 0, tag = 0; table.size && table.data[0]; review->count++) {
        bytes_take_varint(&table, &code);
        bytes_take_varint(&table, &tag);
        review->has_scopes |=
            tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
        table = bytes_from(table, 1);
        if (!take_attributes(review, &table) || !is_within_limits(review))
            return false;
    }
    return is_within_limits(review);
}

bool abbreviations_review_units(struct abbreviation_review *review, Dwarf *dwarf,
                                struct bytes section, bool of_types)
{
    uint64_t signature = 0;
    for (Dwarf_Off offset = 0, next = 0, table = 0, type = 0;
         dwarf_next_unit(dwarf, offset, &next, NULL, NULL, &table, NULL, NULL,
                         of_types ? &signature : NULL, &type) == 0;
         offset = next)
        if (!abbreviations_review(review, bytes_from(section, table)))
            return false;
    return true;
}

bool abbreviations_spell_scopes(const struct abbreviation_review *review, Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return review->has_scopes &&
           (language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
            language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14);
}
