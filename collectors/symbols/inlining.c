#include "collectors/symbols/inlining.h"

#include "collectors/symbols/image_private.h"
#include "collectors/symbols/lost_calls.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/scopes.h"

#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    MAX_ENTRIES = 20 * 1000 * 1000, /* a few seconds of reading */
    MAX_COPIES = 200 * 1000,
    QUICK_BYTES = 32 << 20, /* of .debug_info */
    SHOWN_HOSTS = 3,
    MAX_INNER_DEPTH = 32,
    MAX_INNER_RANGES = 256, /* of one copy */
    MAX_INNER_ENTRIES = 4096,
};

/* What a copy's `entry` points to. */
struct copy_entries {
    Dwarf_Die own, caller;
};

struct candidate {
    struct inlined_function function;
    VEC(struct snippet) copies;
    Dwarf_Die entry; /* of its first copy */
};

struct search_state {
    struct image *image;
    const struct pattern *pattern;
    struct scope_walk walk;
    VEC(struct candidate *) candidates;
    struct table by_origin; /* to a candidate, or to the search itself if the name does not fit */
    struct table by_identity;
    size_t copy_count;
    struct lost_calls lost_calls;
};

static struct candidate *candidate_named(struct search_state *search, Dwarf_Die *entry)
{
    const char *name = entry_function_name(search->image, entry);
    if (!name || !pattern_fit(search->pattern, name))
        return NULL;
    /* Static functions may share a name, and each unit describes a header's function anew. */
    int line = entry_integer(entry, DW_AT_decl_line);
    uint64_t identity = snippets_identity(name, entry_file(entry, DW_AT_decl_file), line);
    struct candidate *candidate = table_get(&search->by_identity, identity);
    if (candidate)
        return candidate;
    candidate = arena_new(search->image->arena, struct candidate, 1);
    candidate->function.copies = (struct snippets){.name = name, .line = line};
    table_put(&search->by_identity, identity, candidate);
    vec_push(&search->candidates, candidate);
    return candidate;
}

/* NULL if the scope's function does not fit the pattern. */
static struct candidate *candidate_of(struct search_state *search, const struct scope *scope)
{
    Dwarf_Die entry = scope->entry;
    void *known = table_get(&search->by_origin, scope_origin(scope));
    if (!known) {
        known = candidate_named(search, &entry);
        known = known ? known : search;
        table_put(&search->by_origin, scope_origin(scope), known);
    }
    return known == search ? NULL : known;
}

static void add_copy(struct search_state *search, struct candidate *candidate,
                     const struct scope *scope)
{
    struct copy_entries entries = {scope->entry, scope->caller->entry};
    struct snippet copy = {
        .host = scope->host,
        .is_in_block = scope->is_in_block,
        .is_remnant =
            candidate_of(search, scope->caller) == candidate && scope_is_second_half(scope),
        .is_merged = scope->is_merged,
        .depth = scope->depth,
        .caller_is_inlined = scope->depth > 1,
        .entry = arena_copy(search->image->arena, &entries, 1, sizeof entries),
    };
    for (const struct scope *outer = scope->caller; outer->caller; outer = outer->caller)
        copy.recursion += candidate_of(search, outer) == candidate && !scope_is_second_half(outer);
    const struct scope *host = scope;
    while (host->caller)
        host = host->caller;
    copy.is_in_itself = candidate_of(search, host) == candidate;
    if (copy.is_remnant && !copy.recursion)
        return; /* It is part of a call to the host. */
    copy.recursion -= copy.is_remnant;
    if (!candidate->copies.count)
        candidate->entry = scope->entry;
    vec_push(&candidate->copies, copy);
    if (++search->copy_count == MAX_COPIES)
        search->walk.entries_left = 0;
}

static void visit(void *context, const struct scope *scope)
{
    struct search_state *search = context;
    struct candidate *candidate = candidate_of(search, scope);
    if (!scope->is_merged)
        lost_calls_see(&search->lost_calls, search->image, scope,
                       candidate ? &candidate->function.copies : NULL);
    if (candidate && scope->caller)
        add_copy(context, candidate, scope);
    else if (candidate)
        vec_push(&candidate->function.starts, scope->host);
}

static bool is_system_file(const char *path)
{
    static const char *const folders[] = {"/usr/include/", "/include/c++/", "/lib/gcc/",
                                          "/lib/clang/",   "/rustc/",       "/rust/deps/"};
    for (size_t i = 0; path && i < COUNT_OF(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return false;
}

static int compare_copies(const void *left, const void *right)
{
    const struct snippet *a = left, *b = right;
    if (a->host != b->host)
        return COMPARE(a->host, b->host);
    if (a->recursion != b->recursion)
        return COMPARE(a->recursion, b->recursion);
    return COMPARE(dwarf_dieoffset(a->entry), dwarf_dieoffset(b->entry));
}

static struct inlined_function *settle(struct image *image, struct candidate *candidate)
{
    struct snippets *copies = &candidate->function.copies;
    vec_sort(&candidate->copies, compare_copies);
    copies->items = arena_copy_vec(image->arena, &candidate->copies);
    copies->count = candidate->copies.count;
    copies->file = entry_file(&candidate->entry, DW_AT_decl_file);
    struct range_list ranges = {0};
    entry_ranges(copies->items[0].entry, &ranges);
    copies->address = ranges.count ? ranges.items[0].start : copies->items[0].host;
    vec_finish(&ranges);
    candidate->function.is_system = is_system_file(copies->file) ||
                                    dwarf_hasattr_integrate(&candidate->entry, DW_AT_artificial);
    candidate->function.is_external = dwarf_hasattr_integrate(&candidate->entry, DW_AT_external);
    return &candidate->function;
}

/* False if the DWARF is still being read. */
static bool walk_units(struct search_state *search, struct inlined_functions *found)
{
    struct image *image = search->image;
    struct debug_units units = {0};
    struct error error = {0};
    bool ok = debug_units_naming(image, search->pattern, &units, &error);
    vec_each(offset, &units) {
        Dwarf_Die unit;
        if (debug_unit_open(image, *offset, &unit, ok ? &error : NULL))
            scopes_walk(&search->walk, &unit);
        else
            ok = false;
    }
    if (!search->walk.entries_left)
        found->failure = "the probe matches too much of the program: name fewer functions";
    else if (!ok && error.code != ENODATA)
        found->failure = arena_strdup(image->arena, error.message);
    vec_finish(&units);
    return ok || error.code != EAGAIN;
}

const struct inlined_functions *inlining_find(struct image *image, const struct pattern *pattern)
{
    uint64_t key = hash_text(0, pattern->glob);
    struct inlined_functions *found = table_get(&image->inlined_functions, key);
    if (found)
        return found;
    found = table_get_or_add(&image->inlined_functions, key, sizeof *found);
    struct search_state search = {image, pattern,
                                  .walk = {image, visit, &search, .entries_left = MAX_ENTRIES}};
    bool is_whole = walk_units(&search, found);
    lost_calls_finish(&search.lost_calls);
    vec_each(each, &search.candidates) {
        struct candidate *candidate = *each;
        /* Where it has code of its own, the call may simply not have been inlined. */
        candidate->function.copies.has_lost_calls &= !candidate->function.starts.count;
        if (candidate->copies.count && search.walk.entries_left && is_whole)
            vec_push(&found->all, settle(image, candidate));
        else
            vec_finish(&candidate->function.starts);
        vec_finish(&candidate->copies);
    }
    vec_finish(&search.candidates);
    table_finish(&search.by_origin);
    table_finish(&search.by_identity);
    table_finish(&search.walk.hosts);
    if (is_whole)
        return found;
    static const struct inlined_functions none = {0};
    free(table_remove(&image->inlined_functions, key));
    return &none;
}

bool inlining_is_quick(struct image *image)
{
    const struct elf_file *files[] = {image_file(image), image_debug_file(image)};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        for (struct section section = {0}; files[i] && elf_file_next_section(files[i], &section);)
            if (strstr(section.name, "debug_info"))
                bytes += MIN(elf_file_inflated_size(files[i], &section), UINT32_MAX);
    return bytes && bytes <= QUICK_BYTES;
}

struct snippets *inlining_copies_of(struct image *image, const char *name, uint64_t address)
{
    struct pattern pattern;
    pattern_init(&pattern, name);
    struct snippets *copies = NULL;
    const struct inlined_functions *found = inlining_find(image, &pattern);
    vec_each(each, &found->all) {
        struct inlined_function *function = *each;
        bool is_there = function->copies.address == address;
        vec_each(start, &function->starts)
            is_there |= *start == address;
        copies = is_there ? &function->copies : copies;
    }
    pattern_finish(&pattern);
    return copies;
}

void inlining_finish(struct table *inlined_functions)
{
    table_each(entry, inlined_functions) {
        struct inlined_functions *found = entry->value;
        vec_each(function, &found->all)
            vec_finish(&(*function)->starts);
        vec_finish(&found->all);
    }
    table_finish_freeing(inlined_functions);
}

/* The lexical blocks directly inside a copy. */
static void load_blocks(struct image *image, struct snippet *copy)
{
    struct range_list blocks = {0};
    Dwarf_Die child;
    for (bool more = dwarf_child(copy->entry, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0)
        if (dwarf_tag(&child) == DW_TAG_lexical_block)
            entry_ranges(&child, &blocks);
    copy->blocks = arena_copy_vec(image->arena, &blocks);
    copy->block_count = blocks.count;
    vec_finish(&blocks);
}

struct inner_ranges VEC_OF(struct inner_range);

static void add_inner_ranges(Dwarf_Die *scope, int depth, int *budget, struct inner_ranges *inner)
{
    Dwarf_Die child;
    for (bool more = depth < MAX_INNER_DEPTH && dwarf_child(scope, &child) == 0;
         more && inner->count < MAX_INNER_RANGES && --*budget > 0;
         more = dwarf_siblingof(&child, &child) == 0) {
        struct range_list ranges = {0};
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine)
            entry_ranges(&child, &ranges);
        vec_each(range, &ranges)
            vec_push(inner, (struct inner_range){*range, dwarf_dieoffset(&child)});
        vec_finish(&ranges);
        add_inner_ranges(&child, depth + 1, budget, inner);
    }
}

static void load_inner_ranges(struct image *image, struct snippet *copy)
{
    struct inner_ranges inner = {0};
    int budget = MAX_INNER_ENTRIES;
    add_inner_ranges(copy->entry, 0, &budget, &inner);
    copy->inner = arena_copy_vec(image->arena, &inner);
    copy->inner_count = inner.count;
    vec_finish(&inner);
}

static void load_copy(struct image *image, struct snippet *copy)
{
    struct copy_entries *entries = copy->entry;
    struct range_list ranges = {0};
    entry_ranges(&entries->own, &ranges);
    copy->ranges = arena_copy_vec(image->arena, &ranges);
    copy->range_count = ranges.count;
    vec_finish(&ranges);
    load_blocks(image, copy);
    Dwarf_Die unit = entries->own;
    dwarf_diecu(&entries->own, &unit, NULL, NULL);
    copy->lines = line_table_of(image, &unit);
    if (!copy->lines->has_markers)
        load_inner_ranges(image, copy);
    copy->caller = entry_function_name(image, &entries->caller);
    copy->call_file = entry_file(&entries->own, DW_AT_call_file);
    copy->call_line = entry_integer(&entries->own, DW_AT_call_line);
}

void inlining_load(struct image *image, struct snippets *copies)
{
    if (copies->items[0].lines)
        return;
    for (size_t i = 0; i < copies->count; i++)
        load_copy(image, &copies->items[i]);
    for (size_t first = 0, end = 0; first < copies->count; first = end) {
        while (end < copies->count && copies->items[end].host == copies->items[first].host)
            end++;
        entry_markers_find(image, copies, first, end - first);
    }
}

char *inlining_describe(struct image *image, const struct snippets *copies)
{
    char *names[SHOWN_HOSTS];
    size_t count = 0;
    for (size_t i = 0; i < copies->count; i++) {
        uint64_t host = copies->items[i].host;
        if ((i && host == copies->items[i - 1].host) || count++ >= SHOWN_HOSTS)
            continue;
        const struct symbol *symbol = image_symbol_at(image, host);
        names[count - 1] = symbol ? name_for_display(symbol->names[0]) : xstrdup("a function");
        name_simplify(names[count - 1]);
    }
    char *text = xstrdup("inlined into ");
    for (size_t i = 0; i < MIN(count, SHOWN_HOSTS); i++) {
        char *before = text;
        text = xprintf("%s%s%.120s", before, !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
        free(before);
        free(names[i]);
    }
    if (count <= SHOWN_HOSTS)
        return text;
    char *longer = xprintf("%s and %zu more", text, count - SHOWN_HOSTS);
    free(text);
    return longer;
}

char *snippet_describe(struct image *image, const struct snippet *snippet)
{
    const struct symbol *symbol = image_symbol_at(image, snippet->host);
    char *host = symbol ? name_for_display(symbol->names[0]) : xprintf("%#" PRIx64, snippet->host);
    char *text = snippet->call_file ? xprintf("inlined into %s at %s:%d", host,
                                              basename(snippet->call_file), snippet->call_line)
                                    : xprintf("in %s", host);
    free(host);
    return text;
}
