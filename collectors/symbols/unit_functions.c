#include "collectors/symbols/unit_functions.h"

#include "collectors/symbols/debug_walk.h"

#include <dwarf.h>

enum {
    MAX_RANGES = 4 << 20,
};

struct walk {
    struct unit_functions *functions;
    uint64_t lowest;
    size_t ranges_left;
};

static bool visit(void *context, Dwarf_Die *entry)
{
    struct walk *walk = context;
    struct unit_functions *functions = walk->functions;
    int tag = dwarf_tag(entry);
    if (tag == DW_TAG_subprogram) {
        size_t before = functions->code.count;
        range_map_add(&functions->code, entry, functions->entries.count, walk->lowest,
                      &walk->ranges_left);
        if (functions->code.count > before)
            vec_push(&functions->entries, *entry);
    }
    return debug_may_hold_code(entry);
}

struct unit_functions *unit_functions_create(Dwarf_Die *unit, uint64_t lowest)
{
    struct unit_functions *functions = xcalloc(1, sizeof *functions);
    struct walk walk = {functions, lowest, MAX_RANGES};
    functions->is_damaged = !debug_walk(unit, visit, &walk) || !walk.ranges_left;
    range_map_sort(&functions->code);
    return functions;
}

void unit_functions_destroy(struct unit_functions *functions)
{
    vec_finish(&functions->entries);
    vec_finish(&functions->code);
    free(functions);
}
