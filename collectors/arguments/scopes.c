#include "collectors/arguments/scopes.h"

#include <dwarf.h>
#include <string.h>

/* The entry that stands inside the scope, of which this one may be the definition outside. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die declaration;
    return dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_specification, &attribute),
                             &declaration)
               ? declaration
               : entry;
}

/* Entries lie in the order of a walk, so it is the last child that does not come after `entry`. */
static bool child_towards(Dwarf_Die *scope, const Dwarf_Die *entry)
{
    Dwarf_Die child;
    bool found = false;
    for (int end = dwarf_child(scope, &child); !end && child.addr <= entry->addr;
         end = dwarf_siblingof(&child, &child)) {
        *scope = child;
        found = true;
    }
    return found;
}

char *scope_qualified_name(struct type_reader *reader, Dwarf_Die entry)
{
    entry = declaration_of(entry);
    char *name = xstrdup("");
    Dwarf_Die scope;
    bool goes_on = dwarf_diecu(&entry, &scope, NULL, NULL);
    for (int depth = 0; goes_on && depth < TYPE_MAX_DEPTH && type_reader_spend(reader) &&
                        child_towards(&scope, &entry);
         depth++) {
        char *longer = xprintf("%s%s%.1024s", name, *name && *entry_name(scope) ? "::" : "",
                               entry_name(scope));
        free(name);
        name = longer;
        goes_on = scope.addr != entry.addr;
    }
    return name;
}

struct search {
    struct type_reader *reader;
    const char *name, *last; /* whole, and without its scopes */
    bool wants_type;
    Dwarf_Die found;
    size_t count;
};

/* Compilers repeat an inline variable in every unit that uses it. */
static uint64_t fixed_address(Dwarf_Die variable)
{
    Dwarf_Attribute attribute, address;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    Dwarf_Addr number = 0;
    if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &attribute), &steps, &count) != 0 ||
        !count)
        return 0;
    if (steps->atom == DW_OP_addr)
        return steps->number;
    if ((steps->atom == DW_OP_addrx || steps->atom == DW_OP_GNU_addr_index) &&
        dwarf_getlocation_attr(&attribute, steps, &address) == 0)
        dwarf_formaddr(&address, &number);
    return number;
}

static bool has_name(const struct search *search, Dwarf_Die entry)
{
    if (strcmp(entry_name(entry), search->last) != 0)
        return false;
    if (!search->wants_type && search->name == search->last)
        return true;
    char *name = scope_qualified_name(search->reader, entry);
    size_t length = strlen(name), wanted = strlen(search->name);
    bool fits = strcmp(name, search->name) == 0 ||
                (!search->wants_type && length > wanted && name[length - wanted - 1] == ':' &&
                 strcmp(name + length - wanted, search->name) == 0);
    free(name);
    return fits;
}

static void consider(struct search *search, Dwarf_Die entry, int tag, bool is_local)
{
    if (search->wants_type) {
        if (tag != DW_TAG_typedef && has_name(search, entry) && type_kind(entry) == TYPE_RECORD &&
            !type_is_declaration(entry)) {
            search->found = entry;
            search->count = 1;
        }
        return;
    }
    if (tag != DW_TAG_variable || dwarf_hasattr(&entry, DW_AT_declaration) ||
        !has_name(search, entry) || (is_local && !fixed_address(entry)))
        return;
    bool is_placed = dwarf_hasattr(&entry, DW_AT_location);
    bool had_place = search->count && dwarf_hasattr(&search->found, DW_AT_location);
    if (is_placed && had_place && fixed_address(entry) != fixed_address(search->found)) {
        search->count = 2;
    } else if (!had_place) {
        search->found = entry;
        search->count = 1;
    }
}

static bool is_done(const struct search *search)
{
    return search->count > (search->wants_type ? 0 : 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static void search_scope(struct search *search, Dwarf_Die scope, int depth)
{
    bool is_local = dwarf_tag(&scope) == DW_TAG_subprogram;
    Dwarf_Die child;
    for (int end = dwarf_child(&scope, &child); !end && !is_done(search);
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        consider(search, child, tag, is_local);
        bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
        bool may_hold = tag == DW_TAG_namespace ||
                        (search->wants_type && is_class && strstr(search->name, entry_name(child)));
        if (may_hold && depth < TYPE_MAX_DEPTH && type_reader_spend(search->reader))
            search_scope(search, child, depth + 1);
    }
}

static void search_units(struct search *search)
{
    struct pattern pattern;
    char *stem = xstrndup(search->last, strcspn(search->last, "<"));
    pattern_init(&pattern, stem);
    struct debug_units units = {0};
    debug_units_naming(search->reader->image, &pattern, &units, NULL);
    Dwarf_Die unit;
    for (size_t i = 0; i < units.count && !is_done(search); i++) {
        struct type_reader *outer = search->reader;
        struct type_reader for_unit = type_reader_of(outer->image);
        search->reader = &for_unit;
        if (debug_unit_open(outer->image, units.items[i], &unit, NULL))
            search_scope(search, unit, 0);
        search->reader = outer;
    }
    vec_finish(&units);
    pattern_finish(&pattern);
    free(stem);
}

Dwarf_Die scope_definition(struct type_reader *reader, Dwarf_Die type)
{
    /* A search can read many units, so a reader affords only a few. */
    enum {
        SEARCH_COST = 10000
    };
    if (!type_is_declaration(type) || !*entry_name(type_bare(type)) || reader->budget < SEARCH_COST)
        return type;
    reader->budget -= SEARCH_COST;
    char *name = scope_qualified_name(reader, type_bare(type));
    struct search search = {reader, name, entry_name(type_bare(type)), .wants_type = true};
    search_units(&search);
    free(name);
    return search.count ? search.found : type;
}

size_t scope_variable(struct type_reader *reader, Dwarf_Die function, const char *name,
                      Dwarf_Die *variable)
{
    const char *colon = strrchr(name, ':');
    struct search search = {reader, name, colon ? colon + 1 : name, .wants_type = false};
    Dwarf_Die unit;
    search_scope(&search, function, 0);
    if (!search.count && dwarf_diecu(&function, &unit, NULL, NULL))
        search_scope(&search, unit, 0);
    if (!search.count)
        search_units(&search);
    *variable = search.found;
    return search.count;
}
