/* The part of a search that takes DWARF: inlined copies, and source lines. */
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/match.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/search.h"
#include "collectors/symbols/source_lines.h"

#include <dwarf.h>
#include <string.h>

enum {
    UNITS_GLANCED_AT = 16
};

static bool is_part(const struct match *match)
{
    const struct symbol *symbol = image_symbol_at(match->image, match->address);
    return symbol && symbol->flags & SYMBOL_PART;
}

/* Gives the copies to the first of the function's own matches. False if it has none. */
static bool join_matches(struct inlined_function *function, const struct table *by_address,
                         const struct table *by_name)
{
    struct match *own = NULL;
    vec_each(start, &function->starts) {
        struct match *match = table_get(by_address, *start);
        if (match && !match->snippets && (!own || (is_part(own) && !is_part(match))))
            own = match;
    }
    /* Its own code may come from a unit without DWARF. Clang's -gline-tables-only describes
     * neither that code nor the function's declaration. */
    if (!function->starts.count && (function->is_external || !function->copies.line))
        own = table_get(by_name, hash_text(0, function->copies.name));
    if (!own || own->snippets)
        return false;
    own->snippets = &function->copies;
    /* Every call that gets to the `.part` has passed a copy of the head. */
    if (is_part(own)) {
        own->is_inlined_only = true;
        own->symbol = function->copies.name;
        own->address = function->copies.address;
    }
    return true;
}

/* Whether the code's unit describes no more than lines, as with clang's -gline-tables-only. */
static bool has_only_lines(const struct match *match)
{
    Dwarf_Die unit, function;
    return debug_unit_at(match->image, match->address, &unit, NULL) &&
           !(debug_function_at(match->image, match->address, &unit, &function, NULL) &&
             dwarf_hasattr_integrate(&function, DW_AT_decl_line));
}

/* Cuts a name for display, or a glob, down to what follows its last scope. The caller frees it. */
static char *bare_name(const char *name)
{
    char *bare = xstrdup(name);
    name_simplify(bare);
    bare[strcspn(bare, "(")] = '\0';
    for (const char *scope; (scope = strstr(bare, "::"));)
        memmove(bare, scope + 2, strlen(scope + 2) + 1);
    return bare;
}

/* There a copy has no namespace or class in its name, and may be of any function that ends so. */
static void doubt_bare_copies(struct search *search, struct image *image, size_t first)
{
    struct match *matches = search->matches->items;
    size_t end = search->matches->count;
    bool has_any = false;
    for (size_t i = first; !has_any && i < MIN(end, first + UNITS_GLANCED_AT); i++)
        has_any = matches[i].symbol && name_is_mangled(matches[i].symbol) && !matches[i].snippets &&
                  has_only_lines(&matches[i]);
    if (!has_any)
        return;
    char *bare = bare_name(search->pattern.glob), *glob = xprintf("%s*", bare);
    struct pattern pattern;
    pattern_init(&pattern, glob);
    struct table by_name = {0};
    const struct inlined_functions *found = inlining_find(image, &pattern);
    vec_each(each, &found->all) {
        char *name = bare_name((*each)->copies.name);
        if (!(*each)->copies.line)
            table_put(&by_name, hash_text(0, name), *each);
        free(name);
    }
    for (struct match *match = matches + first; by_name.count && match < matches + end; match++) {
        if (!match->symbol || match->snippets)
            continue;
        char *shown = name_for_display(match->symbol), *name = bare_name(shown);
        if (table_get(&by_name, hash_text(0, name)))
            match->copies_failure = "with line tables alone, its copies have no scope in their "
                                    "names: probe the bare name, or build with -g";
        free(name);
        free(shown);
    }
    table_finish(&by_name);
    pattern_finish(&pattern);
    free(glob);
    free(bare);
}

void search_add_copies(struct search *search, struct image *image, size_t first,
                       enum inlined_only wanted)
{
    struct matches *matches = search->matches;
    if (search->probe->symbols_only || (first == matches->count && wanted == INLINED_NONE))
        return;
    const struct inlined_functions *found = inlining_find(image, &search->pattern);
    struct table by_address = {0}, by_name = {0};
    for (size_t i = first; i < matches->count; i++) {
        struct match *match = &matches->items[i];
        match->copies_failure = found->failure;
        if (found->all.count)
            table_put(&by_address, match->address, match);
        if (found->all.count && match->symbol)
            table_put(&by_name, hash_text(0, match->symbol), match);
    }
    struct matches alone = {0};
    vec_each(each, &found->all) {
        struct inlined_function *function = *each;
        if (!join_matches(function, &by_address, &by_name) && wanted != INLINED_NONE &&
            (wanted == INLINED_ALL || !function->is_system))
            vec_push(&alone,
                     (struct match){image, function->copies.address, function->copies.name,

                                    .snippets = &function->copies, .is_inlined_only = true});
    }
    doubt_bare_copies(search, image, first);
    vec_each(match, &alone)
        vec_push(matches, *match);
    vec_finish(&alone);
    table_finish(&by_address);
    table_finish(&by_name);
}

void match_add_copies(struct match *match)
{
    if (!match->symbol || !inlining_is_quick(match->image))
        return;
    char *name = name_for_display(match->symbol);
    struct snippets *copies = inlining_copies_of(match->image, name, match->address);
    /* Another of its clones may have a row already, which has the copies. */
    if (!match->symbol[name_base_length(match->symbol)])
        match->snippets = copies;
    free(name);
}

void search_add_line(struct search *search, struct image *image)
{
    const struct probe *probe = search->probe;
    char *path = xstrndup(probe->pattern, (size_t)(strrchr(probe->pattern, ':') - probe->pattern));
    struct error error = {0};
    bool has_file = false;
    struct snippets *line = source_line_find(image, path, probe->line, &has_file, &error);
    if (line)
        vec_push(search->matches, (struct match){image, line->address, line->name, .snippets = line,
                                                 .is_inlined_only = true});
    else if (!search->has_line_file && (has_file || !search->line_error.message[0]))
        search->line_error = error;
    search->has_line_file |= has_file;
    free(path);
}

uint64_t match_identity(const struct match *match)
{
    if (!match->is_inlined_only)
        return match->sites ? match->sites[0].address : match->address;
    const struct snippets *snippets = match->snippets;
    return snippets_identity(snippets->name, snippets->file, snippets->line) | UINT64_C(1) << 63;
}

bool match_is_event(const struct match *match)
{
    return match->sites || (match->snippets && match->snippets->is_line);
}
