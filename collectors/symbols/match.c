#include "collectors/symbols/match.h"

#include "base/text.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/folding.h"
#include "collectors/symbols/function_table.h"
#include "collectors/symbols/ifunc.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/search.h"

static void refuse(struct search *search, const char *name, const char *refusal)
{
    if (!search->refusal) {
        search->refused_name = name;
        search->refusal = refusal;
    }
}

/* NULL if the address is matched already. */
static struct match *add_function(struct search *search, struct image *image, uint64_t address,
                                  const char *name)
{
    if (table_get(&search->taken, address))
        return NULL;
    table_put(&search->taken, address, image);
    vec_push(search->matches, (struct match){.image = image, .address = address, .symbol = name});
    return &search->matches->items[search->matches->count - 1];
}

/* Takes over `note`. */
static void add_note(struct match *match, char *note)
{
    char *before = match->note;
    match->note = before ? xprintf("%s; %s", before, note) : xstrdup(note);
    free(before);
    free(note);
}

static void add_ifunc(struct search *search, struct image *image, const struct symbol *ifunc,
                      const char *name)
{
    struct addresses variants = {0};
    pid_t tid = search->pid ? task_live_thread(search->pid) : 0;
    enum ifunc_choice choice = ifunc_variants(search->space, tid, image, ifunc, &variants);
    if (choice == IFUNC_IN_VDSO)
        refuse(search, name, "runs in the vDSO, the kernel's own code, where no probe can go");
    else if (!variants.count)
        refuse(search, name,
               "is picked at run time (an IFUNC), and the program has not used it yet");
    vec_each(address, &variants) {
        struct match *match = add_function(search, image, *address, name);
        if (!match)
            continue;
        if (choice == IFUNC_UNBOUND && variants.count > 1)
            add_note(match, xprintf("one of %zu variants for different CPUs; only the one that the "
                                    "loader picks gets calls",
                                    variants.count));
        const struct symbol *other = ifunc_sharing(image, ifunc, *address);
        if (other)
            add_note(match,
                     xprintf("%s shares this code, so its calls are counted too", other->names[0]));
    }
    vec_finish(&variants);
}

static void note_folding(struct match *match, const struct symbol *symbol)
{
    char *others = folding_describe(match->image, symbol, match->symbol);
    if (others)
        add_note(match, xprintf("it shares its code with %s, whose calls are counted too", others));
    free(others);
}

static void note_missed_calls(struct match *match, const struct symbol *symbol)
{
    if (match->copies_failure)
        add_note(match, xprintf("calls are not counted where it is inlined, because %s",
                                match->copies_failure));
    if (match->snippets)
        return;
    if (symbol->flags & SYMBOL_PART)
        add_note(match, xstrdup("only the part that the compiler split off (.part): calls that end "
                                "in the inlined head are not counted"));
    else if (symbol->flags & SYMBOL_SPLIT)
        add_note(match, xstrdup("split by the compiler: callers that inlined its head go straight "
                                "to its .part, and are not counted"));
}

/* Reading the DWARF of every library would take too long, so one must be named. */
static bool is_meant(const struct search *search, const struct image *image)
{
    const char *module = search->probe->module;
    return image == search->images.items[0] || (module && strcmp(module, "*") != 0);
}

static void match_symbol(struct search *search, struct image *image, const struct symbol *symbol)
{
    const char *name = NULL;
    enum pattern_fit fit = pattern_fit_symbol(&search->pattern, symbol, &name);
    if (fit == FIT_NONE || ((symbol->flags & SYMBOL_SECONDARY) && fit != FIT_SUFFIX))
        return;
    const char *refusal = image_entry_refusal(image, symbol->address);
    if (refusal)
        refuse(search, name, refusal);
    else if (symbol->flags & SYMBOL_IFUNC)
        add_ifunc(search, image, symbol, name);
    else
        add_function(search, image, symbol->address, name);
}

static void match_names(struct search *search, struct image *image)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    const char *table = search->probe->table;
    struct table listed = {0};
    if (table)
        function_table_read(image, table, &listed);
    /* IFUNCs go first, so that the variant in use is called strlen and not __strlen_avx2. */
    for (size_t i = 0; i < count; i++)
        if (symbols[i].flags & SYMBOL_IFUNC && !table)
            match_symbol(search, image, &symbols[i]);
    size_t first_plain = search->matches->count;
    for (size_t i = 0; i < count; i++)
        if (!(symbols[i].flags & SYMBOL_IFUNC) &&
            (!table || table_get(&listed, symbols[i].address)))
            match_symbol(search, image, &symbols[i]);
    table_finish(&listed);
    bool is_wanted = is_meant(search, image);
    /* A call through a table never gets to an inlined copy. */
    if (!table && (is_wanted || strcmp(search->probe->pattern, "*") != 0))
        search_add_copies(search, image, first_plain, is_wanted ? INLINED_OWN : INLINED_NONE);
    coroutines_match(search, image, first_plain, is_wanted);
    for (size_t i = first_plain; i < search->matches->count; i++) {
        struct match *match = &search->matches->items[i];
        if (match->is_inlined_only)
            continue;
        const struct symbol *symbol = image_symbol_at(image, match->address);
        note_folding(match, symbol);
        note_missed_calls(match, symbol);
    }
}

static void match_address(struct search *search, struct image *image)
{
    uint64_t address = search->probe->address;
    /* An address in the process, as a debugger or a stack shows it, is taken too. */
    const struct module *module = space_module_at(search->space, address);
    if (module && module->image == image && !ranges_find(&image->code, address))
        address -= module->bias;
    const char *refusal = image_entry_refusal(image, address);
    if (refusal) {
        refuse(search, search->probe->text, refusal);
        return;
    }
    const struct symbol *symbol = image_symbol_at(image, address);
    struct match *match = add_function(search, image, address, symbol ? symbol->names[0] : NULL);
    if (match && symbol)
        note_folding(match, symbol);
}

static void match_events(struct search *search, struct image *image)
{
    size_t count = 0;
    const struct usdt_site *sites = image_usdt_sites(image, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct usdt_site *site = &sites[first];
        while (end < count && strcmp(sites[end].provider, site->provider) == 0 &&
               strcmp(sites[end].name, site->name) == 0)
            end++;
        char *name = xprintf("%s:%s", site->provider, site->name);
        if (text_glob(search->probe->pattern, name))
            vec_push(search->matches, (struct match){.image = image,
                                                     .address = site->address,
                                                     .symbol = site->name,
                                                     .sites = site,
                                                     .site_count = end - first});
        free(name);
    }
}

enum search_round {
    ROUND_EXECUTABLE, /* or the modules that were named */
    ROUND_LIBRARIES,
    ROUND_LOADER, /* it has private copies of strlen, malloc and more, which nobody means */
};

static enum search_round round_of(const struct search *search, const struct image *image)
{
    if (search->probe->module || image == search->images.items[0])
        return ROUND_EXECUTABLE;
    bool is_loader =
        text_glob("ld-linux*", image_name(image)) || text_glob("ld-2.*", image_name(image));
    return is_loader && search->probe->kind == PROBE_NAME ? ROUND_LOADER : ROUND_LIBRARIES;
}

static bool match_images(struct search *search)
{
    enum probe_kind kind = search->probe->kind;
    enum search_round last = kind == PROBE_ADDRESS ? ROUND_EXECUTABLE : ROUND_LOADER;
    size_t before = search->matches->count;
    for (enum search_round round = ROUND_EXECUTABLE; round <= last; round++) {
        vec_each(image, &search->images) {
            if (round_of(search, *image) != round)
                continue;
            if (kind == PROBE_NAME)
                match_names(search, *image);
            else if (kind == PROBE_ADDRESS)
                match_address(search, *image);
            else if (kind == PROBE_LINE)
                search_add_line(search, *image);
            else
                match_events(search, *image);
            table_finish(&search->taken);
        }
        if (search->matches->count > before || search->has_line_file)
            return search->matches->count > before;
    }
    vec_each(image, &search->images)
        if (kind == PROBE_NAME && !search->probe->table && !search->refusal &&
            is_meant(search, *image))
            search_add_copies(search, *image, search->matches->count, INLINED_ALL);
    return search->matches->count > before;
}

static bool resolve(struct search search, struct error *error)
{
    pattern_init(&search.pattern, search.probe->pattern);
    bool selected = search_select_images(&search, error);
    bool found = selected && match_images(&search);
    if (selected && !found && error)
        search_explain_miss(&search, error);
    vec_each(image, &search.images)
        image_trim(*image);
    vec_finish(&search.images);
    pattern_finish(&search.pattern);
    return found;
}

bool probe_resolve(const struct probe *probe, struct image_cache *cache, const struct space *space,
                   pid_t pid, struct matches *matches, struct error *error)
{
    struct search search = {
        .probe = probe, .cache = cache, .space = space, .pid = pid, .matches = matches};
    /* Some of Go's own names hold a colon: "type:.eq.main.Key". */
    if (probe->module && space->module_count && image_is_go(space->modules[0].image) &&
        (strcmp(probe->module, "type") == 0 || strcmp(probe->module, "go") == 0)) {
        struct probe whole = {.kind = PROBE_NAME, .text = probe->text, .pattern = probe->text};
        struct search as_name = search;
        as_name.probe = &whole;
        if (resolve(as_name, NULL))
            return true;
    }
    return resolve(search, error);
}

void matches_finish(struct matches *matches)
{
    vec_each(match, matches)
        free(match->note);
    vec_finish(matches);
}
