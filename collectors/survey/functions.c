#include "collectors/survey/survey.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/assembly/loaded.h"
#include "collectors/runtimes/inventory.h"
#include "collectors/survey/blind_spots.h"
#include "collectors/survey/traits.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/usdt.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

struct named_function {
    const char *name;
    const struct symbol *symbol;
};

/* The functions of one module, by name. */
struct listing {
    struct image *image;
    const char *module_name;
    const struct symbol *symbols;
    size_t symbol_count;
    bool is_program; /* of a process; libc can be run too, but is none */
    VEC(struct named_function) functions;
};

struct listings {
    struct listing *items;
    size_t count, capacity;
    size_t named; /* so many of them have their `functions` */
    struct table images;
    struct arena *arena;
};

struct ranked_entry {
    struct catalog_entry entry;
    double score;
};

static int compare_functions(const void *left, const void *right)
{
    const struct named_function *a = left;
    const struct named_function *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->symbol->names[0], b->symbol->names[0]);
}

/* Demangling a large program takes as long as sampling it, so it has a thread of its own. It reads
 * only symbols that are already loaded. */
static void *name_functions(void *context)
{
    struct listings *listings = context;
    for (; listings->named < listings->count; listings->named++) {
        struct listing *listing = &listings->items[listings->named];
        for (size_t i = 0; i < listing->symbol_count; i++) {
            const struct symbol *symbol = &listing->symbols[i];
            if (!symbol_can_be_probed(symbol))
                continue;
            char *name = name_for_display(symbol->names[0]);
            vec_push(&listing->functions,
                     (struct named_function){arena_strdup(listings->arena, name), symbol});
            free(name);
        }
        vec_sort(&listing->functions, compare_functions);
    }
    return NULL;
}

static void add_listing(struct listings *listings, struct image *image, bool is_program)
{
    if (table_get(&listings->images, (uintptr_t)image))
        return;
    table_put(&listings->images, (uintptr_t)image, image);
    struct listing listing = {.image = image,
                              .module_name = arena_strdup(listings->arena, image_name(image)),
                              .is_program = is_program};
    listing.symbols = image_symbols(image, &listing.symbol_count);
    vec_push(listings, listing);
}

static void load_listings(struct listings *listings, const struct family *family)
{
    vec_each(member, &family->members)
        for (size_t i = 0; i < (*member)->space->module_count; i++)
            add_listing(listings, (*member)->space->modules[i].image, i == 0);
}

static struct catalog_entry function_entry(struct arena *arena, const struct listing *listing,
                                           size_t index)
{
    const struct named_function *functions = listing->functions.items;
    const struct named_function *function = &functions[index];
    const char *symbol = function->symbol->names[0];
    bool shares_name = false;
    bool shares_symbol = false;
    for (size_t i = index > 0 ? index - 1 : 0; i <= index + 1 && i < listing->functions.count;
         i++) {
        if (i == index || strcmp(functions[i].name, function->name) != 0)
            continue;
        shares_name = true;
        /* The symbol of a C function is also the plain name of its C++ namesakes. */
        const char *other = functions[i].symbol->names[0];
        shares_symbol |=
            strcmp(other, symbol) == 0 || (name_is_mangled(other) && !name_is_mangled(symbol));
    }
    return (struct catalog_entry){
        .name = function->name,
        .module = listing->module_name,
        .address = function->symbol->address,
        .symbol = shares_name ? arena_strdup(arena, symbol) : NULL,
        .needs_address = shares_symbol,
        .is_go = function->symbol->flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY),
    };
}

static struct ranked_entry rank(struct catalog_entry entry, const struct cpu_profile *cpu_profile,
                                const struct survey_finding *finding)
{
    float samples = (float)MAX(cpu_profile->samples, 1);
    entry.self_share = (float)finding->self_samples / samples;
    entry.total_share = (float)finding->total_samples / samples;
    entry.blocked_threads = finding->blocked_threads;
    entry.is_idle = survey_finding_is_idle(finding);
    return (struct ranked_entry){entry, cpu_profile_score(cpu_profile, finding)};
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_entry *a = left;
    const struct ranked_entry *b = right;
    if (a->score != b->score)
        return COMPARE(b->score, a->score);
    if (a->entry.total_share != b->entry.total_share)
        return COMPARE(b->entry.total_share, a->entry.total_share);
    return strcmp(a->entry.name, b->entry.name);
}

struct entry_lists {
    VEC(struct ranked_entry) seen;
    struct catalog_entry *unseen; /* with room before it for every finding */
    size_t unseen_count;
};

static void add_functions(struct entry_lists *lists, struct arena *arena,
                          const struct listing *listing, const struct cpu_profile *cpu_profile)
{
    for (size_t i = 0; i < listing->functions.count; i++) {
        struct catalog_entry entry = function_entry(arena, listing, i);
        const struct survey_finding *finding =
            cpu_profile_finding(cpu_profile, listing->image, entry.address);
        if (finding)
            vec_push(&lists->seen, rank(entry, cpu_profile, finding));
        else
            lists->unseen[lists->unseen_count++] = entry;
    }
    table_each(found, &cpu_profile->findings) {
        const struct survey_finding *finding = found->value;
        if (finding->symbol || !finding->can_probe || finding->image != listing->image)
            continue;
        struct catalog_entry entry = {.name = arena_printf(arena, "0x%" PRIx64, finding->address),
                                      .module = listing->module_name,
                                      .address = finding->address,
                                      .needs_address = true};
        vec_push(&lists->seen, rank(entry, cpu_profile, finding));
    }
}

/* Samples do not rank them. `lists` may be NULL, to count them. */
static size_t add_inlined(struct entry_lists *lists, struct arena *arena,
                          const struct listing *listing)
{
    if (!listing->is_program || !inlining_is_quick(listing->image))
        return 0;
    struct pattern all;
    pattern_init(&all, "*");
    const struct inlined_functions *found = inlining_find(listing->image, &all);
    pattern_finish(&all);
    vec_each(each, &found->all) {
        const struct inlined_function *function = *each;
        if (!lists || function->starts.count || function->is_system)
            continue;
        char *name = name_for_display(function->copies.name);
        lists->unseen[lists->unseen_count++] = (struct catalog_entry){
            .name = arena_strdup(arena, name),
            .module = listing->module_name,
            .address = function->copies.address,
            .is_go = image_is_go(listing->image),
        };
        free(name);
    }
    return found->all.count;
}

static void add_events(struct entry_lists *lists, struct arena *arena,
                       const struct listing *listing)
{
    size_t count;
    const struct usdt_site *sites = image_usdt_sites(listing->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(sites[i].provider, sites[i - 1].provider) == 0 &&
            strcmp(sites[i].name, sites[i - 1].name) == 0)
            continue;
        lists->unseen[lists->unseen_count++] = (struct catalog_entry){
            .name = arena_printf(arena, "%s:%s", sites[i].provider, sites[i].name),
            .module = listing->module_name,
            .is_event = true,
        };
    }
}

/* A method's module is its assembly. */
static void add_methods(struct entry_lists *lists, struct arena *arena,
                        const struct cpu_profile *cpu_profile)
{
    table_each(found, &cpu_profile->findings) {
        const struct survey_finding *finding = found->value;
        const char *module = finding->method.module;
        if (!finding->method.function || !finding->can_probe)
            continue;
        size_t length = strlen(module) - (text_glob("*.dll", module) ? strlen(".dll") : 0);
        struct catalog_entry entry = {.name = arena_strdup(arena, finding->method.function),
                                      .module = arena_strndup(arena, module, length)};
        vec_push(&lists->seen, rank(entry, cpu_profile, finding));
    }
}

/* The program's own methods, from its files. Overloads are one entry, as they are when ranked. */
static void list_unseen_methods(struct arena *arena, pid_t pid,
                                const struct cpu_profile *cpu_profile,
                                struct catalog_entries *entries)
{
    struct table names = {0};
    table_each(found, &cpu_profile->findings) {
        const struct survey_finding *finding = found->value;
        if (finding->method.function && finding->can_probe)
            table_put(&names, hash_text(0, finding->method.function), &names);
    }
    char anything[] = "*";
    struct loaded_assemblies files = {.pid = pid};
    struct methods methods = {0};
    loaded_refresh(&files);
    loaded_match(&files, &(struct probe){.text = anything, .pattern = anything}, &methods);
    vec_each(method, &methods) {
        char *name = method_name(method->assembly, method->token);
        if (!table_get(&names, hash_text(0, name)))
            vec_push(entries,
                     (struct catalog_entry){.name = arena_strdup(arena, name),
                                            .module = arena_strdup(arena, method->assembly->name)});
        table_put(&names, hash_text(0, name), &names);
        free(name);
    }
    vec_finish(&methods);
    loaded_finish(&files);
    table_finish(&names);
}

static void fill_catalog(struct catalog *catalog, const struct listings *listings,
                         const struct cpu_profile *cpu_profile, struct inventory *inventory)
{
    struct catalog_entries of_runtime = {0};
    if (inventory) {
        list_unseen_methods(catalog->arena, catalog->pid, cpu_profile, &of_runtime);
        inventory_list(inventory, catalog->arena, &of_runtime);
    }
    size_t room = cpu_profile->findings.count + of_runtime.count;
    vec_each(listing, listings) {
        size_t sites;
        image_usdt_sites(listing->image, &sites);
        room += listing->functions.count + sites + add_inlined(NULL, NULL, listing);
    }
    struct entry_lists lists = {
        .unseen =
            arena_new(catalog->arena, struct catalog_entry, room + 1) + cpu_profile->findings.count,
    };
    add_methods(&lists, catalog->arena, cpu_profile);
    vec_each(entry, &of_runtime)
        lists.unseen[lists.unseen_count++] = *entry;
    vec_finish(&of_runtime);
    vec_each(listing, listings)
        add_functions(&lists, catalog->arena, listing, cpu_profile);
    vec_each(listing, listings)
        add_inlined(&lists, catalog->arena, listing);
    vec_each(listing, listings)
        add_events(&lists, catalog->arena, listing);

    vec_sort(&lists.seen, compare_ranks);
    struct catalog_entry *entries = lists.unseen - lists.seen.count;
    for (size_t i = 0; i < lists.seen.count; i++)
        entries[i] = lists.seen.items[i].entry;
    catalog->entries.items = entries;
    catalog->entries.count = lists.seen.count + lists.unseen_count;
    catalog->samples = cpu_profile->samples;
    vec_finish(&lists.seen);
}

static void sample_family(struct cpu_profile *cpu_profile, struct family *family, int64_t sample_ns)
{
    struct watch_options options = {.duration_ns = sample_ns, .round_gap_ns = 25 * NS_PER_MS};
    struct watch_listener listener = cpu_profile_listener(cpu_profile);
    watch_family(family, &options, &listener);
    cpu_profile_conclude(cpu_profile);
}

/* That of the first process that has one. */
static struct inventory *take_inventory(const struct family *family, bool is_thorough,
                                        struct error *error)
{
    struct inventory *inventory = NULL;
    for (size_t i = 0; !inventory && !error->kind && i < family->members.count; i++)
        inventory = inventory_create(
            family->members.items[i]->space,
            (struct inventory_options){is_thorough ? "*:*" : NULL, is_thorough}, error);
    return inventory;
}

static const struct catalog *survey_family(struct family *family, int64_t sample_ns)
{
    struct listings listings = {.arena = arena_create()};
    load_listings(&listings, family);
    pthread_t namer;
    bool in_parallel =
        sample_ns > 0 && pthread_create(&namer, NULL, name_functions, &listings) == 0;
    struct error refusal = {0};
    struct inventory *inventory = take_inventory(family, sample_ns > 0, &refusal);
    struct cpu_profile cpu_profile = {0};
    if (inventory && sample_ns > 0)
        cpu_profile.namer = inventory_namer(inventory);
    sample_family(&cpu_profile, family, sample_ns);
    if (in_parallel)
        pthread_join(namer, NULL);
    /* Processes that have come meanwhile may have brought other files. */
    load_listings(&listings, family);
    name_functions(&listings);

    const struct member *first = family->members.items[0];
    const struct member *leader = family_leader(family);
    struct catalog *catalog = arena_new(listings.arena, struct catalog, 1);
    catalog->arena = listings.arena;
    catalog->pid = first->pid;
    catalog->process = arena_strdup(catalog->arena, first->stat.name);
    catalog->other_processes = family->members.count - 1;
    catalog->is_go = image_is_go(leader->space->modules[0].image);
    fill_catalog(catalog, &listings, &cpu_profile, inventory);
    blind_spots_describe(catalog, leader, &cpu_profile, refusal.kind ? refusal.message : NULL);
    inventory_destroy(inventory);

    vec_each(listing, &listings)
        vec_finish(&listing->functions);
    vec_finish(&listings);
    table_finish(&listings.images);
    cpu_profile_finish(&cpu_profile);
    return catalog;
}

const struct catalog *survey_functions(const struct survey_scope *scope, int64_t sample_ns,
                                       struct error *error)
{
    struct family family;
    const struct catalog *catalog =
        family_init(&family, scope, error) ? survey_family(&family, sample_ns) : NULL;
    family_finish(&family);
    return catalog;
}
