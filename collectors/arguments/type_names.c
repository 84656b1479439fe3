#include "collectors/arguments/type_names.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_NAME = 120
};

enum language language_of(Dwarf_Die unit)
{
    uint64_t language = 0;
    entry_number(unit, DW_AT_language, &language);
    switch (language) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_OTHER;
    }
}

/* Nobody writes the default arguments of a container, which would fill the line. */
static const char *shortened(const char *name, struct arena *arena)
{
    static const char *const defaults[] = {", std::", ", alloc::alloc::Global"};
    size_t length = strnlen(name, LONGEST_NAME);
    const char *end = name[length] ? "..." : "";
    int depth = 0;
    for (size_t i = 0; i < length; i++) {
        depth += (name[i] == '<') - (name[i] == '>');
        for (size_t j = 0; depth == 1 && j < COUNT_OF(defaults); j++)
            if (strncmp(name + i, defaults[j], strlen(defaults[j])) == 0)
                return arena_printf(arena, "%.*s, ...>", (int)i, name);
    }
    return arena_printf(arena, "%.*s%s", (int)length, name, end);
}

static bool ends_in_sign(const char *text)
{
    return *text && strchr("*&", text[strlen(text) - 1]);
}

static const char *array_name(Dwarf_Die type, const char *item, enum language language,
                              struct arena *arena)
{
    uint64_t lengths[TYPE_MAX_DEPTH];
    size_t count = type_dimensions(type, lengths);
    if (language == LANGUAGE_RUST)
        return arena_printf(arena, "[%s; %" PRIu64 "]", item, lengths[0]);
    for (size_t i = 0; i < count; i++)
        item = lengths[i] ? arena_printf(arena, "%s[%" PRIu64 "]", item, lengths[i])
                          : arena_printf(arena, "%s[]", item);
    return item;
}

/* The name of `type`, which is made from one called `inner`. */
static const char *derived_name(Dwarf_Die type, const char *inner, enum language language,
                                struct arena *arena)
{
    const char *gap = ends_in_sign(inner) ? "" : " ";
    switch (dwarf_tag(&type)) {
    case DW_TAG_pointer_type:
        return arena_printf(arena, "%s%s*", inner, gap);
    case DW_TAG_reference_type:
        return arena_printf(arena, "%s%s&", inner, gap);
    case DW_TAG_rvalue_reference_type:
        return arena_printf(arena, "%s%s&&", inner, gap);
    case DW_TAG_const_type:
        return ends_in_sign(inner) || strncmp(inner, "const ", strlen("const ")) == 0
                   ? inner
                   : arena_printf(arena, "const %s", inner);
    case DW_TAG_array_type:
        return array_name(type, inner, language, arena);
    case DW_TAG_subroutine_type:
        return "function";
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return "struct";
    case DW_TAG_union_type:
        return "union";
    case DW_TAG_enumeration_type:
        return "enum";
    default:
        return inner;
    }
}

const char *type_name(Dwarf_Die type, enum language language, struct arena *arena)
{
    if (strncmp(entry_name(type), ".param", strlen(".param")) == 0) /* of a generic Go function */
        type = entry_type(type);
    Dwarf_Die nameless[TYPE_MAX_DEPTH];
    size_t count = 0;
    for (; type.addr && !*entry_name(type) && count < TYPE_MAX_DEPTH; type = entry_type(type))
        nameless[count++] = type;
    const char *name = *entry_name(type) ? shortened(entry_name(type), arena) : "void";
    if (language == LANGUAGE_C && *entry_name(type) && dwarf_tag(&type) != DW_TAG_typedef &&
        dwarf_tag(&type) != DW_TAG_base_type)
        name = arena_printf(arena, "%s %s", derived_name(type, "", language, arena), name);
    while (count--)
        name = derived_name(nameless[count], name, language, arena);
    return name;
}

const char *type_declaration(Dwarf_Die type, const char *name, enum language language,
                             struct arena *arena)
{
    const char *text = type_name(type, language, arena);
    if (!*name)
        return text;
    if (language == LANGUAGE_RUST || language == LANGUAGE_GO)
        return arena_printf(arena, "%.*s%s %s", LONGEST_NAME, name,
                            language == LANGUAGE_RUST ? ":" : "", text);
    return arena_printf(arena, "%s%s%.*s", text, ends_in_sign(text) ? "" : " ", LONGEST_NAME, name);
}
