/*
 * check_search FILE [N]: checks the searches of debug_info.h against a walk over every unit. For
 * each Nth function with code or inlined copy, they must give its unit, by its name, scope and
 * file. Prints a line for each: its name, and how many units its name and its file gave.
 */
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/names.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct check {
    struct image *image;
    uint64_t unit_offset;
    Dwarf_Die unit;
    long step, seen;
    struct error error;
};

static size_t count_with_unit(struct check *check, struct debug_units *units, const char *sought)
{
    bool has_unit = false;
    vec_each(offset, units)
        has_unit |= *offset == check->unit_offset;
    if (!has_unit && !check->error.kind)
        error_fail(&check->error, "the search for %s misses %s", sought,
                   dwarf_diename(&check->unit));
    size_t count = units->count;
    vec_finish(units);
    return count;
}

static void check_function(struct check *check, Dwarf_Die *entry, uint64_t address)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
    char *name = name_for_display(symbol ?: dwarf_diename(entry) ?: "*");
    struct debug_units units = {0};
    debug_units_naming(check->image, &(struct pattern){.glob = name}, &units, &check->error);
    printf("%s\t%zu", name, count_with_unit(check, &units, name));
    char *last_scope_end = strpbrk(name, "<( ") ? NULL : strrchr(name, ':');
    if (last_scope_end && last_scope_end[1]) {
        memcpy(last_scope_end + 1, "*", 2);
        debug_units_naming(check->image, &(struct pattern){.glob = name}, &units, &check->error);
        count_with_unit(check, &units, name);
    }
    const char *file = dwarf_linesrc(dwarf_getsrc_die(&check->unit, address), NULL, NULL);
    if (file)
        debug_units_of_file(check->image, file, &units, &check->error);
    printf("\t%zu\n", file ? count_with_unit(check, &units, file) : 0);
    Dwarf_Die unit, function;
    debug_function_at(check->image, address, &unit, &function, &check->error);
    free(name);
}

static void visit_children(struct check *check, Dwarf_Die *parent)
{
    Dwarf_Die entry;
    for (int status = dwarf_child(parent, &entry); status == 0 && !check->error.kind;
         status = dwarf_siblingof(&entry, &entry)) {
        Dwarf_Addr base = 0, start = 0, end = 0;
        int tag = dwarf_tag(&entry);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            dwarf_ranges(&entry, 0, &base, &start, &end) > 0 && start < end &&
            image_symbol_at(check->image, start) && check->seen++ % check->step == 0)
            check_function(check, &entry, start);
        visit_children(check, &entry);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return ERROR_USAGE;
    struct check check = {.step = argc > 2 ? strtol(argv[2], NULL, 10) : 1};
    check.image = image_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], "/", &check.error);
    struct debug_units all = {0};
    if (check.image)
        debug_units_naming(check.image, &(struct pattern){.glob = "*"}, &all, &check.error);
    for (size_t i = 0; i < all.count && !check.error.kind; i++) {
        check.unit_offset = all.items[i];
        if (debug_unit_open(check.image, check.unit_offset, &check.unit, &check.error))
            visit_children(&check, &check.unit);
    }
    vec_finish(&all);
    image_destroy(check.image);
    if (check.error.kind)
        fprintf(stderr, "%s\n", check.error.message);
    return (int)check.error.kind;
}
