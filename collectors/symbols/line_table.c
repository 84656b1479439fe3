/* A unit's line table, in a form that the planner can read without libdw. */
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/scopes.h"

#include <dwarf.h>

size_t line_table_seek(const struct line_table *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->rows[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct line_row *line_table_at(const struct line_table *table, uint64_t address)
{
    size_t after = line_table_seek(table, address + 1);
    return after ? &table->rows[after - 1] : NULL;
}

const struct snippet *snippets_at(const struct snippets *snippets, uint64_t address)
{
    vec_each(each, snippets)
        for (size_t i = 0; i < each->range_count; i++)
            if (address >= each->ranges[i].start && address < each->ranges[i].end)
                return each;
    return NULL;
}

const struct line_scope *snippet_scope_at(const struct snippet *snippet, uint64_t address)
{
    for (size_t i = 0; i < snippet->marker_count; i++)
        if (snippet->markers[i].address == address && snippet->markers[i].scope.function)
            return &snippet->markers[i].scope;
    return &snippet->scope;
}

size_t snippets_group_size(const struct snippets *snippets, size_t first)
{
    const struct snippet *items = snippets->items;
    size_t end = first;
    while (end < snippets->count && items[end].host == items[first].host &&
           items[end].recursion == items[first].recursion)
        end++;
    return end - first;
}

/* The end of a sequence becomes a row without a line. */
static struct line_row row_of(Dwarf_Line *line)
{
    struct line_row row = {0};
    bool is_end = false;
    int column = 0;
    dwarf_lineaddr(line, &row.address);
    if (dwarf_lineendsequence(line, &is_end) != 0 || is_end)
        return row;
    row.file = dwarf_linesrc(line, NULL, NULL);
    dwarf_lineno(line, &row.line);
    dwarf_linecol(line, &column);
    dwarf_linebeginstatement(line, &row.is_statement);
    row.column = (uint16_t)column;
    return row;
}

/* GCC lists its switches after its name, unless it is told not to. */
static bool may_be_optimised_by_gcc(Dwarf_Die *unit)
{
    Dwarf_Attribute found;
    const char *producer = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_producer, &found));
    if (!producer || strncmp(producer, "GNU ", strlen("GNU ")) != 0)
        return false;
    bool is_optimised = !strstr(producer, " -g");
    for (const char *level = producer; (level = strstr(level, " -O")); level++)
        is_optimised = level[strlen(" -O")] != '0';
    return is_optimised;
}

const struct line_table *line_table_of(struct image *image, Dwarf_Die *unit)
{
    struct line_table *table = table_get(&image->line_tables, (uintptr_t)unit->addr);
    if (table)
        return table;
    table = arena_new(image->arena, struct line_table, 1);
    table_put(&image->line_tables, (uintptr_t)unit->addr, table);
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        count = 0;
    struct line_row *rows = arena_new(image->arena, struct line_row, count);
    bool has_other_rows = false;
    for (size_t i = 0; i < count; i++) {
        rows[i] = row_of(dwarf_onesrcline(lines, i));
        has_other_rows |= rows[i].line && !rows[i].is_statement;
    }
    /* Without optimisation GCC calls every row a statement. */
    *table = (struct line_table){rows, count, has_other_rows && may_be_optimised_by_gcc(unit)};
    return table;
}

uint64_t snippets_identity(const char *name, const char *file, int line)
{
    /* Units may get to one header by different paths. */
    return hash_text(hash_text((uint64_t)line, name), file ? basename(file) : "");
}
