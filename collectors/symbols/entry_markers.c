/*
 * Finds where GCC says that inlined calls begin. A copy's entry names one such place, but the
 * optimiser may have made more, as when it unrolls a loop. Each is a statement in the line table at
 * the function's own declaration.
 */
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/scopes.h"

#include <dwarf.h>

enum {
    MOST_DEPTH = 64,
    MOST_ENTRIES = 1 << 18, /* for one function in one host */
};

struct markers VEC_OF(struct marker);

struct declaration {
    int line, column;
};

static bool is_at(const struct line_row *row, struct declaration declaration)
{
    return row->is_statement && row->line == declaration.line && row->column == declaration.column;
}

/* How many rows at `address` are markers of the declaration. */
static size_t count_at(const struct line_table *lines, uint64_t address,
                       struct declaration declaration)
{
    size_t count = 0;
    for (size_t i = line_table_seek(lines, address);
         i < lines->count && lines->rows[i].address == address; i++)
        count += is_at(&lines->rows[i], declaration);
    return count;
}

static uint64_t named_entry(Dwarf_Die *copy)
{
    Dwarf_Attribute found;
    Dwarf_Addr address = 0;
    return dwarf_formaddr(dwarf_attr(copy, DW_AT_entry_pc, &found), &address) == 0 ? address : 0;
}

/* In a function that a macro defines, every statement is at the declaration. */
static bool is_from_macro(const struct snippet *copy, struct declaration declaration)
{
    const struct line_table *lines = copy->lines;
    snippet_each_range(range, copy)
        for (size_t i = line_table_seek(lines, range->start);
             i < lines->count && lines->rows[i].address <= range->end; i++)
            if (lines->rows[i].line == declaration.line &&
                lines->rows[i].column != declaration.column)
                return false;
    uint64_t entry = named_entry(copy->entry);
    for (size_t i = line_table_seek(lines, entry);
         i + 1 < lines->count && lines->rows[i].address == entry; i++)
        if (is_at(&lines->rows[i], declaration))
            return is_at(&lines->rows[i + 1], declaration);
    return true;
}

/* Where a marker lies, as seen from a copy that claims it: the strongest first. */
enum strength {
    NAMED_BY_ENTRY,
    AT_RANGE_START,
    IN_RANGE,
    AT_RANGE_END,
    STRAY,
};

struct claim {
    uint64_t address;
    size_t copy;
    enum strength strength;
};

struct claims VEC_OF(struct claim);

static void add_claims(struct claims *claims, const struct snippet *copy, size_t index,
                       struct declaration declaration)
{
    const struct line_table *lines = copy->lines;
    uint64_t entry = named_entry(copy->entry);
    if (!entry || !lines->has_markers)
        return;
    vec_push(claims, (struct claim){entry, index, NAMED_BY_ENTRY});
    if (is_from_macro(copy, declaration))
        return;
    snippet_each_range(range, copy) {
        for (size_t i = line_table_seek(lines, range->start);
             i < lines->count && lines->rows[i].address <= range->end; i++) {
            uint64_t address = lines->rows[i].address;
            enum strength strength = address == range->start ? AT_RANGE_START
                                     : address < range->end  ? IN_RANGE
                                                             : AT_RANGE_END;
            if (is_at(&lines->rows[i], declaration))
                vec_push(claims, (struct claim){address, index, strength});
        }
    }
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->strength != b->strength ? COMPARE(a->strength, b->strength)
                                      : COMPARE(a->copy, b->copy);
}

static size_t nearest_copy(const struct snippet *copies, size_t count, uint64_t address)
{
    size_t nearest = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < copies[i].range_count && !copies[i].is_remnant; j++) {
            uint64_t start = copies[i].ranges[j].start;
            uint64_t distance = MAX(start, address) - MIN(start, address);
            nearest = distance < least ? i : nearest;
            least = MIN(least, distance);
        }
    }
    return nearest;
}

/* A marker that has no instruction of its copy beside it lies in none of the copy's ranges. */
static void add_stray_claims(struct image *image, struct claims *claims, const char *file,
                             const struct snippet *copies, size_t count,
                             struct declaration declaration)
{
    const struct line_table *lines = copies->lines;
    uint64_t start = 0, end = 0;
    if (!file || !image_bounds_at(image, copies->host, &start, &end))
        return;
    for (size_t i = line_table_seek(lines, start); i < lines->count && lines->rows[i].address < end;
         i++) {
        const struct line_row *row = &lines->rows[i];
        if (is_at(row, declaration) && row->file &&
            strcmp(basename(row->file), basename(file)) == 0)
            vec_push(claims, (struct claim){row->address, nearest_copy(copies, count, row->address),
                                            STRAY});
    }
}

/* The copies in one host that have a declaration's place, whatever their function. A template's
 * instances share one, and so do those of a header that is included with different macros. */
struct rivals {
    struct declaration declaration;
    const char *name;
    struct image *image;
    struct claims claims; /* to each place where one of them may begin */
    bool has_other_function;
    int budget;
};

static void add_rival(struct rivals *rivals, Dwarf_Die *copy)
{
    const char *name = entry_function_name(rivals->image, copy);
    rivals->has_other_function |= !name || strcmp(name, rivals->name) != 0;
    uint64_t entry = named_entry(copy);
    struct range_list ranges = {0};
    entry_ranges(copy, &ranges);
    vec_push(&rivals->claims, (struct claim){entry, .strength = NAMED_BY_ENTRY});
    vec_each(range, &ranges)
        if (range->start != entry)
            vec_push(&rivals->claims, (struct claim){range->start, .strength = AT_RANGE_START});
    vec_finish(&ranges);
}

static void find_rivals(struct rivals *rivals, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    for (bool more = depth < MOST_DEPTH && dwarf_child(scope, &child) == 0;
         more && --rivals->budget > 0; more = dwarf_siblingof(&child, &child) == 0) {
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine &&
            entry_integer(&child, DW_AT_decl_line) == rivals->declaration.line &&
            entry_integer(&child, DW_AT_decl_column) == rivals->declaration.column)
            add_rival(rivals, &child);
        find_rivals(rivals, &child, depth + 1);
    }
}

/* Another function with like markers may have a stronger claim to one, and to any stray one. */
static void drop_outdone_claims(struct image *image, struct claims *claims,
                                const struct snippets *function, const struct snippet *copies,
                                struct declaration declaration)
{
    bool has_unnamed = false;
    vec_each(claim, claims) {
        bool is_named = false;
        vec_each(other, claims)
            is_named |= other->strength == NAMED_BY_ENTRY && other->address == claim->address;
        has_unnamed |= !is_named;
    }
    Dwarf_Die unit, host;
    if (!has_unnamed || !debug_function_at(image, copies->host, &unit, &host, NULL))
        return;
    struct rivals rivals = {declaration, .name = function->name, image, .budget = MOST_ENTRIES};
    find_rivals(&rivals, &host, 0);
    size_t kept = 0;
    vec_each(claim, claims) {
        size_t taken = 0;
        vec_each(rival, &rivals.claims)
            taken += rival->address == claim->address && rival->strength < claim->strength;
        if (!rivals.has_other_function ||
            (claim->strength != STRAY &&
             (!taken || taken < count_at(copies->lines, claim->address, declaration))))
            claims->items[kept++] = *claim;
    }
    claims->count = kept;
    vec_finish(&rivals.claims);
}

static bool is_template(const struct snippets *function)
{
    char *name = name_for_display(function->name);
    bool has_arguments = strpbrk(name, "<{");
    free(name);
    return has_arguments;
}

/* Whether no other function can have markers at its declaration, as a template's instances do. */
static bool has_own_declaration(const struct snippets *function, const struct snippet *copy,
                                struct declaration declaration)
{
    return !is_template(function) && !copy->is_in_itself && !is_from_macro(copy, declaration);
}

/* The first line of the function's body that the copy has anything of. */
static int first_line_of(const struct snippet *copy, struct declaration declaration)
{
    const struct line_table *lines = copy->lines;
    int first = INT32_MAX;
    snippet_each_range(range, copy)
        for (size_t i = line_table_seek(lines, range->start);
             i < lines->count && lines->rows[i].address < range->end; i++)
            if (lines->rows[i].line > declaration.line)
                first = MIN(first, lines->rows[i].line);
    return first;
}

/* A copy without a marker may have lost only that, or its whole beginning to another copy. */
static void find_remnants(struct snippet *copies, size_t count, struct declaration declaration)
{
    int latest = 0;
    for (size_t i = 0; i < count; i++)
        if (copies[i].marker_count && !copies[i].is_remnant)
            latest = MAX(latest, first_line_of(&copies[i], declaration));
    for (size_t i = 0; latest && i < count; i++) {
        if (copies[i].marker_count || copies[i].is_remnant)
            continue;
        copies[i].has_lost_marker = true;
        copies[i].is_remnant = first_line_of(&copies[i], declaration) > latest;
    }
}

/* Several calls may begin at one address, where a loop was unrolled. Only one is counted. */
static void find_spare_markers(struct snippet *copies, size_t count, struct declaration declaration)
{
    struct table uses = {0}; /* by address */
    for (struct snippet *copy = copies; copy < copies + count; copy++)
        for (size_t i = 0; i < copy->marker_count; i++)
            ++*(size_t *)table_get_or_add(&uses, copy->markers[i].address, sizeof(size_t));
    for (struct snippet *copy = copies; copy < copies + count; copy++)
        for (size_t i = 0; i < copy->marker_count; i++)
            copy->has_lost_marker |= count_at(copy->lines, copy->markers[i].address, declaration) >
                                     *(size_t *)table_get(&uses, copy->markers[i].address);
    table_finish_freeing(&uses);
}

void entry_markers_find(struct image *image, struct snippets *function, size_t first, size_t count)
{
    struct snippet *copies = &function->items[first];
    struct declaration declaration = {entry_integer(copies->entry, DW_AT_decl_line),
                                      entry_integer(copies->entry, DW_AT_decl_column)};
    struct claims claims = {0};
    for (size_t i = 0; i < count; i++)
        add_claims(&claims, &copies[i], i, declaration);
    if (claims.count && has_own_declaration(function, copies, declaration))
        add_stray_claims(image, &claims, function->file, copies, count, declaration);
    drop_outdone_claims(image, &claims, function, copies, declaration);
    vec_sort(&claims, compare_claims);

    /* The strongest claims to an address share out its markers. */
    struct markers *lists = xcalloc(count, sizeof *lists);
    size_t left = 0;
    vec_each(claim, &claims) {
        struct markers *list = &lists[claim->copy];
        if (claim == claims.items || claim[-1].address != claim->address)
            left = count_at(copies->lines, claim->address, declaration);
        if ((list->count && list->items[list->count - 1].address == claim->address) ||
            (claim->strength != NAMED_BY_ENTRY && !left))
            continue;
        left -= left > 0;
        vec_push(list, (struct marker){claim->address, .begins = BEGINS_ALWAYS});
    }
    for (size_t i = 0; i < count; i++) {
        copies[i].markers = arena_copy_vec(image->arena, &lists[i]);
        copies[i].marker_count = lists[i].count;
        vec_finish(&lists[i]);
    }
    find_remnants(copies, count, declaration);
    if (!is_from_macro(copies, declaration))
        find_spare_markers(copies, count, declaration);
    free(lists);
    vec_finish(&claims);
}
