#include "collectors/symbols/scopes.h"

#include "collectors/symbols/image_private.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

enum {
    MAX_DEPTH = 128,
    MAX_RANGES = 1 << 16,
    MAX_ORIGINS = 8,
    MAX_SIBLINGS = 1 << 20,
    MAX_NAME_LENGTH = 4096,
};

void entry_ranges(Dwarf_Die *entry, struct range_list *ranges)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    ptrdiff_t offset = 0;
    for (int i = 0;
         i < MAX_RANGES && (offset = dwarf_ranges(entry, offset, &base, &start, &end)) > 0; i++)
        if (start <= end)
            vec_push(ranges, (struct range){start, end});
}

int entry_integer(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(entry, attribute, &found), &number) == 0
               ? (int)MIN(number, INT_MAX)
               : 0;
}

const char *entry_file(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(entry, attribute, &found), &index) != 0 ||
        !dwarf_cu_die(found.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static const char *entry_text(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &found));
}

/* The entry that declares a function where the source does. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    Dwarf_Attribute link;
    Dwarf_Die origin;
    for (int i = 0; i < MAX_ORIGINS &&
                    (dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
                     dwarf_attr(&entry, DW_AT_specification, &link)) &&
                    dwarf_formref_die(&link, &origin);
         i++)
        entry = origin;
    return entry;
}

/* Makes `scope` its child that is `entry` or holds it. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Die *entry)
{
    Dwarf_Die next;
    if (dwarf_child(scope, scope) != 0)
        return false;
    for (int i = 0; i < MAX_SIBLINGS && dwarf_siblingof(scope, &next) == 0 &&
                    dwarf_dieoffset(&next) <= dwarf_dieoffset(entry);
         i++)
        *scope = next;
    return true;
}

/* GCC gives no mangled name to a C++ function that is not exported. */
static const char *qualified_name(struct image *image, Dwarf_Die *function, const char *name)
{
    Dwarf_Die declaration = declaration_of(*function), scope;
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL))
        return name;
    int language = dwarf_srclang(&scope);
    if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
        language == DW_LANG_Go)
        return name;
    char prefix[MAX_NAME_LENGTH] = "";
    for (int depth = 0;
         depth < MAX_DEPTH && step_towards(&scope, &declaration) && scope.addr != declaration.addr;
         depth++) {
        int tag = dwarf_tag(&scope);
        const char *part = entry_text(&scope, DW_AT_name);
        if (!part)
            part = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
        size_t length = strlen(prefix);
        if (tag != DW_TAG_lexical_block)
            snprintf(prefix + length, sizeof prefix - length, "%s::", part);
    }
    return *prefix ? arena_printf(image->arena, "%s%s", prefix, name) : name;
}

const char *entry_function_name(struct image *image, Dwarf_Die *entry)
{
    const char *name = entry_text(entry, DW_AT_linkage_name);
    if (name || (name = entry_text(entry, DW_AT_MIPS_linkage_name)))
        return name;
    name = entry_text(entry, DW_AT_name);
    return name ? qualified_name(image, entry, name) : NULL;
}

/* 0 if it has no code, or the linker has dropped that. */
static uint64_t function_start(struct image *image, Dwarf_Die *function)
{
    struct range_list ranges = {0};
    entry_ranges(function, &ranges);
    uint64_t found = 0;
    vec_each(range, &ranges)
        if (!found && range->start < range->end && !image_entry_refusal(image, range->start))
            found = range->start;
    vec_finish(&ranges);
    return found;
}

static bool is_container(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

/* Visits the entry if it is a scope. Returns the scope that its children are in, or NULL. */
static const struct scope *visit(struct scope_walk *walk, struct scope *scope, int tag)
{
    if (tag == DW_TAG_subprogram) {
        *scope = (struct scope){scope->entry, .host = function_start(walk->image, &scope->entry)};
        if (!scope->host || table_get(&walk->hosts, scope->host))
            return NULL;
        table_put(&walk->hosts, scope->host, walk);
    } else if (scope->caller) {
        scope->host = scope->caller->host;
        scope->depth = scope->caller->depth + 1;
        scope->is_merged =
            scope->caller->is_merged || !entry_integer(&scope->entry, DW_AT_call_line);
    } else {
        return NULL;
    }
    walk->visit(walk->context, scope);
    return scope;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void walk_children(struct scope_walk *walk, Dwarf_Die *parent, const struct scope *caller,
                          int depth)
{
    Dwarf_Die entry;
    if (depth == MAX_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    bool is_in_block = dwarf_tag(parent) == DW_TAG_lexical_block;
    for (bool more = true; more && walk->entries_left;
         more = dwarf_siblingof(&entry, &entry) == 0) {
        walk->entries_left--;
        int tag = dwarf_tag(&entry);
        struct scope scope = {entry, caller, .is_in_block = is_in_block};
        if (tag == DW_TAG_lexical_block)
            walk_children(walk, &entry, caller, depth + 1);
        else if (is_container(tag))
            walk_children(walk, &entry, NULL, depth + 1);
        else if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                 !dwarf_hasattr(&entry, DW_AT_declaration))
            walk_children(walk, &entry, visit(walk, &scope, tag), depth + 1);
    }
}

uint64_t scope_origin(const struct scope *scope)
{
    Dwarf_Die entry = scope->entry, origin = entry;
    Dwarf_Attribute link;
    dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &link), &origin);
    return (uintptr_t)origin.addr;
}

/* GCC has the second half called from the function's own declaration. */
bool scope_is_second_half(const struct scope *scope)
{
    Dwarf_Die entry = scope->entry;
    int column = entry_integer(&entry, DW_AT_call_column);
    return column && column == entry_integer(&entry, DW_AT_decl_column) &&
           entry_integer(&entry, DW_AT_call_line) == entry_integer(&entry, DW_AT_decl_line);
}

void scopes_walk(struct scope_walk *walk, Dwarf_Die *unit)
{
    walk_children(walk, unit, NULL, 0);
}
