/*
 * A line's code is its own rows, and the inlined calls that it makes. Where the compiler has left
 * markers, these tell the passes apart, and a host has one snippet. Otherwise each inlined copy of
 * the function that holds the line has its own.
 */
#include "collectors/symbols/line_snippets.h"

#include "collectors/symbols/image_private.h"

#include <dwarf.h>

enum {
    MAX_ENTRIES = 20 * 1000 * 1000,
    MAX_HOST_SCOPES = 1 << 16,
};

/* A scope of the host at hand. */
struct known_scope {
    Dwarf_Die entry;
    struct range_list ranges;
    struct range_list code; /* of the line, directly in this scope */
    const char *file;       /* this, `line` and `column` are its function's declaration */
    int line, column;
    size_t caller;
    bool is_second_half; /* of a function that GCC has split, and which is under way already */
    bool is_callee;      /* the line calls it, perhaps by way of others */
};

struct gatherer {
    struct line_snippets *found;
    const struct line_table *lines;
    const char *file;
    uint64_t host; /* 0 while in a function that lacks the line */
    VEC(struct known_scope) scopes;
    size_t by_depth[UINT8_MAX + 1];
};

struct markers VEC_OF(struct marker);

static bool is_same_file(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(basename(a), basename(b)) == 0);
}

static bool is_on_line(const struct gatherer *gatherer, const struct line_row *row)
{
    return row->line == gatherer->found->line && row->file &&
           strcmp(row->file, gatherer->file) == 0;
}

static bool holds(const struct range_list *ranges, uint64_t address, bool or_ends_at)
{
    vec_each(range, ranges)
        if (address >= range->start && address < range->end + or_ends_at)
            return true;
    return false;
}

/* Declares `row`: each row of the unit that lies in `range`. */
#define each_row_in(row, lines, range)                                                        \
    for (const struct line_row *row = (lines)->rows + line_table_seek(lines, (range)->start); \
         (row) < (lines)->rows + (lines)->count && (row)->address < (range)->end; (row)++)

/* A line that only makes inlined calls may have no row. */
static bool may_have_line(const struct gatherer *gatherer, const struct range_list *ranges)
{
    vec_each(range, ranges)
        each_row_in(row, gatherer->lines, range)
            if (is_same_file(row->file, gatherer->file))
                return true;
    return false;
}

static void add_rows(struct gatherer *gatherer)
{
    const struct line_table *lines = gatherer->lines;
    struct known_scope *scopes = gatherer->scopes.items;
    vec_each(range, &scopes[0].ranges) {
        each_row_in(row, lines, range) {
            if (!is_on_line(gatherer, row) || row + 1 == lines->rows + lines->count)
                continue;
            size_t inner = gatherer->scopes.count - 1;
            while (inner &&
                   (scopes[inner].is_callee || !holds(&scopes[inner].ranges, row->address, false)))
                inner--;
            vec_push(&scopes[inner].code, (struct range){row->address, row[1].address});
        }
    }
}

/* The scope of the function that a row's line is in: the last to be declared before it. */
static const struct known_scope *owner_of(const struct gatherer *gatherer,
                                          const struct line_row *row)
{
    const struct known_scope *owner = NULL;
    vec_each(scope, &gatherer->scopes)
        if (scope->line <= row->line && (!owner || scope->line > owner->line) &&
            is_same_file(scope->file, row->file))
            owner = scope;
    return owner;
}

/* A statement of a function that the line calls does not end the line. */
static bool is_of_callee(const struct gatherer *gatherer, const struct line_row *row)
{
    const struct known_scope *owner = NULL;
    vec_each(scope, &gatherer->scopes) {
        if (!scope->is_callee || !holds(&scope->ranges, row->address, true))
            continue;
        owner = owner ? owner : owner_of(gatherer, row);
        if (owner && owner->line == scope->line && owner->file == scope->file)
            return true;
    }
    return false;
}

/* A function that is written on one line may be called twice with no other marker between. */
static bool begins_inlined_call(const struct gatherer *gatherer, const struct line_row *row)
{
    vec_each(scope, &gatherer->scopes)
        if (scope != gatherer->scopes.items && !scope->is_callee && scope->line == row->line &&
            scope->column == row->column && is_same_file(scope->file, row->file))
            return true;
    return false;
}

static bool begins_second_half(const struct gatherer *gatherer, const struct line_row *row)
{
    vec_each(scope, &gatherer->scopes)
        if (scope->is_second_half && scope->line == row->line &&
            holds(&scope->ranges, row->address, true) &&
            (scope->column == row->column || row->address == gatherer->host))
            return true;
    return false;
}

static bool has_instructions(const struct range_list *code)
{
    vec_each(range, code)
        if (range->start < range->end)
            return true;
    return false;
}

/* A copy of the function that the line is in. A lambda may be declared between that and the line,
 * so the line's instructions are the better sign. */
static const struct known_scope *holder_of(const struct gatherer *gatherer,
                                           const struct line_row *row)
{
    const struct known_scope *holder = NULL;
    vec_each(scope, &gatherer->scopes)
        if (has_instructions(&scope->code) && scope->line <= row->line &&
            (!holder || scope->line > holder->line) && is_same_file(scope->file, row->file))
            holder = scope;
    holder = holder ? holder : owner_of(gatherer, row);
    return holder ? holder : gatherer->scopes.items;
}

static struct line_scope scope_near(const struct gatherer *gatherer,
                                    const struct known_scope *holder, uint64_t address)
{
    struct line_scope scope = {
        arena_copy(gatherer->found->image->arena, &holder->entry, 1, sizeof holder->entry), address,
        .line = gatherer->found->line};
    uint64_t least = UINT64_MAX;
    vec_each(range, &holder->code) {
        uint64_t distance = MAX(range->start, address) - MIN(range->start, address);
        if (range->start < range->end && distance < least) {
            scope.address = range->start;
            least = distance;
        }
    }
    return scope;
}

/* At the border of two copies, or in none of several, a marker may be either's. */
static struct line_scope scope_of_marker(const struct gatherer *gatherer,
                                         const struct line_row *row)
{
    const struct known_scope *any = holder_of(gatherer, row), *holder = any;
    size_t copies = 0, near = 0;
    vec_each(scope, &gatherer->scopes) {
        if (scope->line != any->line || scope->column != any->column || scope->file != any->file)
            continue;
        copies++;
        if (!holds(&scope->ranges, row->address, true))
            continue;
        bool is_amid = holds(&scope->ranges, row->address, false) &&
                       holds(&scope->ranges, row->address - 1, false);
        near = is_amid && !scope->is_callee ? 1 : near + 1;
        holder = scope;
    }
    struct line_scope scope = scope_near(gatherer, holder, row->address);
    scope.view =
        (uint32_t)(row - gatherer->lines->rows - line_table_seek(gatherer->lines, row->address));
    scope.has_view = true;
    scope.is_unsure = copies > 1 && near != 1;
    return scope;
}

static void add_marker(const struct gatherer *gatherer, struct markers *markers,
                       const struct line_row *row)
{
    bool is_inside = is_on_line(gatherer, row);
    if (is_inside ? begins_second_half(gatherer, row) : is_of_callee(gatherer, row))
        return;
    if (!markers->count || markers->items[markers->count - 1].address != row->address)
        vec_push(markers,
                 (struct marker){row->address, is_inside ? BEGINS_IF_OUTSIDE : BEGINS_NEVER,
                                 .is_inside = is_inside});
    struct marker *marker = &markers->items[markers->count - 1];
    if (is_inside && (!marker->is_inside || begins_inlined_call(gatherer, row)))
        marker->begins = BEGINS_ALWAYS;
    if (is_inside && (!marker->is_inside || !marker->scope.function))
        marker->scope = scope_of_marker(gatherer, row);
    marker->is_inside = is_inside;
}

static int compare_markers(const void *left, const void *right)
{
    return COMPARE(((const struct marker *)left)->address, ((const struct marker *)right)->address);
}

/* None if no statement begins on the line. */
static struct markers find_markers(const struct gatherer *gatherer)
{
    struct markers markers = {0};
    bool begins = false;
    vec_each(range, &gatherer->scopes.items[0].ranges) {
        each_row_in(row, gatherer->lines, range) {
            if (!row->is_statement)
                continue;
            add_marker(gatherer, &markers, row);
            begins |= is_on_line(gatherer, row);
        }
    }
    if (!begins)
        vec_finish(&markers);
    vec_sort(&markers, compare_markers);
    return markers;
}

/* With markers, it only serves to list the line's variables. */
static struct line_scope scope_of_snippet(const struct gatherer *gatherer,
                                          const struct known_scope *scope,
                                          const struct markers *markers)
{
    vec_each(marker, markers)
        if (marker->scope.function)
            return marker->scope;
    return scope_near(gatherer, scope, scope->code.items->start);
}

static void add_snippet(struct gatherer *gatherer, const struct known_scope *scope,
                        const struct markers *markers)
{
    struct arena *arena = gatherer->found->image->arena;
    vec_push(&gatherer->found->all, (struct snippet){
                                        .host = gatherer->host,
                                        .ranges = arena_copy_vec(arena, &scope->code),
                                        .range_count = scope->code.count,
                                        .markers = arena_copy_vec(arena, markers),
                                        .marker_count = markers->count,
                                        .lines = gatherer->lines,
                                        .scope = scope_of_snippet(gatherer, scope, markers),
                                        .is_in_block = true,
                                    });
}

static void add_snippets(struct gatherer *gatherer)
{
    add_rows(gatherer);
    struct known_scope *host = gatherer->scopes.items;
    bool has_code = false;
    vec_each(scope, &gatherer->scopes)
        has_code |= scope->code.count > 0;
    struct markers markers = {0};
    if (has_code && gatherer->lines->has_markers)
        markers = find_markers(gatherer);
    vec_each(scope, &gatherer->scopes) {
        if (!markers.count && has_instructions(&scope->code))
            add_snippet(gatherer, scope, &markers);
        for (size_t i = 0; markers.count && scope != host && i < scope->code.count; i++)
            vec_push(&host->code, scope->code.items[i]);
    }
    if (markers.count && host->code.count)
        add_snippet(gatherer, host, &markers);
    vec_finish(&markers);
}

static void finish_host(struct gatherer *gatherer)
{
    if (gatherer->host)
        add_snippets(gatherer);
    vec_each(scope, &gatherer->scopes) {
        vec_finish(&scope->ranges);
        vec_finish(&scope->code);
    }
    gatherer->scopes.count = 0;
}

static void note_call(struct gatherer *gatherer, struct known_scope *known, Dwarf_Die *entry)
{
    struct known_scope *caller = &gatherer->scopes.items[known->caller];
    known->is_callee = caller->is_callee;
    if (known->is_callee || entry_integer(entry, DW_AT_call_line) != gatherer->found->line ||
        !is_same_file(entry_file(entry, DW_AT_call_file), gatherer->file))
        return;
    known->is_callee = true;
    vec_each(range, &known->ranges)
        vec_push(&caller->code, *range);
}

static void visit(void *context, const struct scope *scope)
{
    struct gatherer *gatherer = context;
    if (!scope->caller)
        finish_host(gatherer);
    else if (scope->host != gatherer->host || gatherer->scopes.count == MAX_HOST_SCOPES)
        return;
    Dwarf_Die entry = scope->entry;
    struct known_scope known = {
        .entry = entry,
        .file = entry_file(&entry, DW_AT_decl_file),
        .line = entry_integer(&entry, DW_AT_decl_line),
        .column = entry_integer(&entry, DW_AT_decl_column),
        .caller = scope->caller ? gatherer->by_depth[scope->depth - 1] : 0,
    };
    const struct symbol *host = image_symbol_at(gatherer->found->image, scope->host);
    known.is_second_half =
        scope->caller ? scope_is_second_half(scope) : host && host->flags & SYMBOL_PART;
    entry_ranges(&entry, &known.ranges);
    if (scope->caller)
        note_call(gatherer, &known, &entry);
    else
        gatherer->host = may_have_line(gatherer, &known.ranges) ? scope->host : 0;
    gatherer->by_depth[scope->depth] = gatherer->scopes.count;
    vec_push(&gatherer->scopes, known);
}

void line_snippets_add(struct line_snippets *found, Dwarf_Die *unit, const char *file)
{
    struct gatherer gatherer = {found, line_table_of(found->image, unit), .file = file};
    struct scope_walk walk = {found->image, visit, &gatherer, MAX_ENTRIES, found->hosts};
    scopes_walk(&walk, unit);
    found->hosts = walk.hosts;
    finish_host(&gatherer);
    vec_finish(&gatherer.scopes);
}

void line_snippets_finish(struct line_snippets *found)
{
    vec_finish(&found->all);
    table_finish(&found->hosts);
}
