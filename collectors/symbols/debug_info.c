#include "collectors/symbols/debug_info.h"

#include "collectors/symbols/image_private.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 64,
};

static Dwarf *need_dwarf(struct image *image, struct error *error)
{
    Dwarf *dwarf = image_dwarf(image);
    if (!dwarf)
        error_fail(error,
                   "%s has no debug information; build it with -g, or install its debug package",
                   image->name);
    return dwarf;
}

bool debug_unit_open(struct image *image, uint64_t offset, Dwarf_Die *unit, struct error *error)
{
    Dwarf *dwarf = need_dwarf(image, error);
    if (!dwarf)
        return false;
    Dwarf_Off next = 0;
    size_t header_size = 0;
    uint8_t type = 0;
    if (dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) != 0 ||
        !dwarf_offdie(dwarf, offset + header_size, unit) ||
        dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) != 0)
        return error_fail(error, "the debug information of %s is damaged", image->name);
    if (type == DW_UT_skeleton &&
        (dwarf_cu_info(unit->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL) != 0 || !unit->addr))
        return error_fail(error, "a .dwo file of %s is missing", image->name);
    return true;
}

static bool all_units(struct image *image, struct debug_units *units, struct error *error)
{
    Dwarf *dwarf = need_dwarf(image, error);
    for (Dwarf_Off offset = 0, next = 0;
         dwarf && dwarf_nextcu(dwarf, offset, &next, NULL, NULL, NULL, NULL) == 0; offset = next)
        vec_push(units, offset);
    return dwarf != NULL;
}

bool debug_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit, struct error *error)
{
    if (!need_dwarf(image, error))
        return false;
    if (!image_unit_at(image, address, unit))
        return error_fail(error, "the debug information of %s does not cover this code",
                          image->name);
    return debug_unit_open(image, dwarf_dieoffset(unit) - dwarf_cuoffset(unit), unit, error);
}

static bool find_function(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *function)
{
    Dwarf_Die child;
    if (depth == MAX_DEPTH || dwarf_child(scope, &child) != 0)
        return false;
    do {
        if (dwarf_tag(&child) == DW_TAG_subprogram && dwarf_haspc(&child, address) > 0) {
            *function = child;
            return true;
        }
        if (find_function(&child, address, depth + 1, function))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

bool debug_function_at(struct image *image, uint64_t address, Dwarf_Die *unit, Dwarf_Die *function,
                       struct error *error)
{
    return debug_unit_at(image, address, unit, error) &&
           (find_function(unit, address, 0, function) ||
            error_fail(error, "the debug information of %s does not describe this function",
                       image->name));
}

bool debug_units_naming(struct image *image, const struct pattern *pattern,
                        struct debug_units *units, struct error *error)
{
    (void)pattern;
    return all_units(image, units, error);
}

bool debug_units_of_file(struct image *image, const char *path, struct debug_units *units,
                         struct error *error)
{
    (void)path;
    return all_units(image, units, error);
}
