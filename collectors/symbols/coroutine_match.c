/* The part of a search that makes one match of all the parts of a coroutine. */
#include "base/text.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/entries.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/match.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/search.h"

#include <string.h>

struct joining {
    struct search *search;
    struct image *image;
    size_t first;
    /* The coroutines by their names: a ramp has the same, also where it is inlined. */
    struct table by_name;
    bool has_rust;
};

/* In `by_name`, for an async function that exists only inlined. */
static const struct coroutine inlined_only = {.compiler = COROUTINE_RUSTC};

static bool fits_owner(const struct pattern *pattern, const char *symbol)
{
    if (pattern->required && !strstr(symbol, pattern->required))
        return false;
    char *owner = closure_owner(symbol);
    bool fits = owner && pattern_fit(pattern, owner) == FIT_NAME;
    if (owner && !fits) {
        name_simplify(owner);
        fits = pattern_fit(pattern, owner) == FIT_NAME;
    }
    free(owner);
    return fits;
}

/* The match of a function with this symbol, or NULL. */
static struct match *match_named(const struct joining *joining, const char *symbol)
{
    struct matches *matches = joining->search->matches;
    size_t length = name_base_length(symbol);
    for (size_t i = joining->first; i < matches->count; i++) {
        const char *own = matches->items[i].symbol;
        if (own && strncmp(own, symbol, length) == 0 && name_base_length(own) == length)
            return &matches->items[i];
    }
    return NULL;
}

static void add_resume(struct joining *joining, const struct coroutine *coroutine)
{
    bool is_rust = coroutine->compiler == COROUTINE_RUSTC;
    joining->has_rust |= is_rust;
    table_put(&joining->by_name, hash_text(0, is_rust ? coroutine->name : coroutine->symbol),
              (void *)coroutine);
    if (table_get(&joining->search->taken, coroutine->resume))
        return;
    table_put(&joining->search->taken, coroutine->resume, joining->image);
    const char *symbol = image_symbol_at(joining->image, coroutine->resume)->names[0];
    vec_push(joining->search->matches,
             (struct match){joining->image, coroutine->resume, .symbol = symbol});
}

/* Adds the resume functions that belong with what has matched. Returns whether the file has Rust.
 */
static bool add_resumes(struct joining *joining)
{
    const struct search *search = joining->search;
    for (size_t i = joining->first, end = search->matches->count; i < end; i++) {
        const struct coroutine *coroutine =
            coroutine_of_part(joining->image, search->matches->items[i].address);
        if (coroutine && !search->matches->items[i].is_inlined_only)
            add_resume(joining, coroutine);
    }
    bool is_rust = false;
    size_t count = 0;
    const struct symbol *symbols = image_symbols(joining->image, &count);
    for (size_t i = 0; i < count && !search->probe->table; i++) {
        is_rust = is_rust || strstr(symbols[i].names[0], "rust_begin_unwind");
        const struct coroutine *coroutine = fits_owner(&search->pattern, symbols[i].names[0])
                                                ? coroutine_at(joining->image, symbols[i].address)
                                                : NULL;
        if (coroutine && !coroutine->frame.is_block)
            add_resume(joining, coroutine);
    }
    return is_rust;
}

static void note_copies(struct match *match, const struct snippets *copies, const char *consequence)
{
    char *where = inlining_describe(match->image, copies);
    char *before = match->note;
    match->note =
        xprintf("%s%sit is %s, %s", before ? before : "", before ? "; " : "", where, consequence);
    free(before);
    free(where);
}

/* Gives the copies of an async function's body to its resume function, or a match of their own. */
static void add_inlined_body(struct joining *joining, struct snippets *copies)
{
    const struct coroutine *coroutine = coroutine_of_copies(joining->image, copies);
    if (!coroutine)
        return;
    joining->has_rust = true;
    if (coroutine->frame.is_block)
        return;
    if (!table_get(&joining->by_name, hash_text(0, coroutine->name)))
        table_put(&joining->by_name, hash_text(0, coroutine->name), (void *)&inlined_only);
    struct match *match = match_named(joining, copies->name);
    if (match && !match->snippets)
        match->snippets = copies;
    else if (!match)
        vec_push(joining->search->matches,
                 (struct match){joining->image, copies->address, copies->name, .snippets = copies,
                                .is_inlined_only = true});
}

static void add_inlined_bodies(struct joining *joining)
{
    const char *own = joining->search->pattern.glob;
    char *glob = xprintf("%s::{*closure*}", own);
    struct pattern pattern;
    pattern_init(&pattern, glob);
    vec_each(function, &inlining_find(joining->image, &pattern)->all)
        if (!(*function)->is_system &&
            fits_owner(&joining->search->pattern, (*function)->copies.name))
            add_inlined_body(joining, &(*function)->copies);
    pattern_finish(&pattern);
    free(glob);
    /* Those that were asked for as closures. */
    for (size_t i = joining->first; i < joining->search->matches->count; i++) {
        const struct match *match = &joining->search->matches->items[i];
        if (match->is_inlined_only)
            add_inlined_body(joining, match->snippets);
    }
}

/* The coroutine of which this is a ramp or a destroyer, or NULL. */
static const struct coroutine *owner_of(const struct joining *joining, const struct match *match)
{
    const struct coroutine *owner =
        match->is_inlined_only ? NULL : coroutine_of_part(joining->image, match->address);
    if (owner)
        return owner->resume == match->address ? NULL : owner;
    owner = table_get(&joining->by_name, hash_text(0, match->symbol));
    if (owner || !joining->has_rust)
        return owner;
    char *name = name_for_display(match->symbol);
    owner = table_get(&joining->by_name, hash_text(0, name));
    free(name);
    return owner && owner->resume != match->address ? owner : NULL;
}

/* Calls of the ramp in clang's copies of it may never get to the resume function. */
static void note_inlined_ramp(const struct joining *joining, const struct coroutine *owner,
                              const struct match *ramp)
{
    struct match *resume =
        match_named(joining, image_symbol_at(joining->image, owner->resume)->names[0]);
    if (resume)
        note_copies(resume, ramp->snippets,
                    "where calls that start or run in the inlined code are not counted");
}

static bool makes_future(const struct snippets *copies)
{
    return copies && !copies->is_line &&
           text_glob("{async_*", entry_name(entry_type(*(Dwarf_Die *)copies->items->entry)));
}

/* Returns whether the match stays. */
static bool settle(const struct joining *joining, struct match *match)
{
    const struct coroutine *owner = match->symbol ? owner_of(joining, match) : NULL;
    if (owner && owner->compiler == COROUTINE_CLANG && !owner->doubt && match->snippets)
        note_inlined_ramp(joining, owner, match);
    if (owner && owner->doubt &&
        (owner->compiler == COROUTINE_RUSTC || owner->ramp == match->address)) {
        match->note = xstrdup("it only starts a coroutine: another row counts its resumptions");
        return true;
    }
    if (match->snippets && !match->is_inlined_only && coroutine_of_match(match) &&
        !coroutine_has_copies(match)) {
        note_copies(match, match->snippets, "where its calls are not counted");
        match->snippets = NULL;
    }
    if (!owner && match->is_inlined_only && makes_future(match->snippets))
        note_copies(match, match->snippets,
                    "where it only makes a future: these are no calls of that future's body");
    return !owner;
}

void coroutines_match(struct search *search, struct image *image, size_t first, bool seeks_copies)
{
    struct joining joining = {search, image, .first = first};
    bool is_rust = add_resumes(&joining);
    if (is_rust && seeks_copies && !search->probe->symbols_only)
        add_inlined_bodies(&joining);
    /* Placing its probes will need these, and only a search may wait for DWARF to be read. */
    if (joining.has_rust && !search->probe->symbols_only)
        coroutine_inlined_drops(image);
    struct matches *matches = search->matches;
    for (size_t i = first; i < matches->count && (is_rust || joining.by_name.count); i++)
        if (!settle(&joining, &matches->items[i]))
            matches->items[i].image = NULL;
    size_t kept = first;
    for (size_t i = first; i < matches->count; i++)
        if (matches->items[i].image)
            matches->items[kept++] = matches->items[i];
    matches->count = kept;
    table_finish(&joining.by_name);
}
