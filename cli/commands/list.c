/* `perfdash list`: what can be probed in a process or a file, and how. */
#include "base/progress.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands/command.h"
#include "cli/commands/list_coroutines.h"
#include "cli/commands/list_methods.h"
#include "cli/commands/list_runtime.h"
#include "cli/commands/list_snippets.h"
#include "cli/common/message.h"
#include "cli/process/target.h"
#include "cli/rules/profile.h"
#include "collectors/arguments/arguments.h"
#include "collectors/plan/plan.h"
#include "collectors/plan/shadow_stack.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/debuginfod.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/match.h"
#include "collectors/symbols/names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_MODULE_COLUMNS = 28,
    MAX_SHOWN_ALIASES = 4,
};

struct list_row {
    const struct match *match;
    size_t module_order;
    char *name;
};

struct list_rows VEC_OF(struct list_row);

struct listing {
    bool shows_plan;
    bool has_probes;
    enum plan_returns returns;
    bool avoids_calls;
    struct image_cache *cache;
    struct space *space; /* NULL for a .NET assembly */
    pid_t pid;           /* 0 for a file */
    struct matches matches;
    struct runtime_listing of_runtime;
    struct method_listing of_assemblies;
    int module_columns;
    size_t functions, timed, counted, sites, emulated_sites;
};

static void print_clean(const char *before, const char *text, const char *after)
{
    char *clean = text_clean(text, strlen(text));
    printf("%s%s%s", before, clean, after);
    free(clean);
}

static bool read_options(struct listing *listing, const struct arguments *arguments,
                         struct error *error)
{
    const char *returns = arguments_value(arguments, "returns");
    bool count_only = arguments_has(arguments, "count-only");
    listing->shows_plan = arguments_has(arguments, "plan") || returns || count_only;
    listing->has_probes = arguments->words.count > 1;
    if (!arguments->words.count)
        return error_usage(error,
                           "list needs a process or a file: perfdash list TARGET|FILE [PROBE...]");
    struct tuning tuning = {0};
    if (returns && !tuning_set(&tuning, "returns", returns, error))
        return error_prefix(error, "--returns");
    listing->returns = count_only ? RETURNS_NONE : tuning.returns;
    struct shadow_stack_rules shadow = shadow_stack_rules_here();
    listing->avoids_calls = shadow.avoid_calls;
    if (shadow.avoid_trampoline && !count_only)
        listing->returns = RETURNS_SITES;
    return !arguments_has(arguments, "debuginfod") || downloads_allow(error);
}

static bool names_file(const char *word)
{
    struct stat status;
    if (!word[strspn(word, "0123456789,")])
        return false;
    return strchr(word, '/') || (stat(word, &status) == 0 && S_ISREG(status.st_mode));
}

static bool open_subject(struct listing *listing, const char *word, struct error *error)
{
    if (names_file(word)) {
        bool is_assembly = loaded_add_file(&listing->of_assemblies.files, word, error);
        if (is_assembly || error->kind)
            return is_assembly;
        listing->space = space_from_file(listing->cache, word, error);
        return listing->space != NULL;
    }
    struct pids pids = {0};
    if (target_resolve(word, &pids, error)) {
        listing->pid = pids.items[0];
        if (pids.count > 1)
            error_usage(error, "list takes one process at a time");
        else
            listing->space = space_read(listing->cache, listing->pid, error);
    }
    vec_finish(&pids);
    listing->of_assemblies.files.pid = listing->pid;
    if (listing->space && listing->space->has_managed_runtime)
        loaded_refresh(&listing->of_assemblies.files);
    return listing->space != NULL;
}

static bool add_probe(struct listing *listing, const char *text, struct error *error)
{
    if (listing->space && runtime_listing_takes(listing->space, text))
        return runtime_listing_add(&listing->of_runtime, listing->space, text, error);
    struct probe probe;
    if (!probe_parse(&probe, text, error))
        return false;
    const struct loaded_assemblies *files = &listing->of_assemblies.files;
    bool found = method_listing_add(&listing->of_assemblies, &probe);
    bool is_for_methods = !listing->space || loaded_may_be_meant(files, &probe);
    found |=
        listing->space && probe_resolve(&probe, listing->cache, listing->space, listing->pid,
                                        &listing->matches, found || is_for_methods ? NULL : error);
    if (!found && is_for_methods && error)
        loaded_explain(files, &probe, error);
    probe_finish(&probe);
    return found;
}

static bool add_everything(struct listing *listing, struct error *error)
{
    bool has_methods = method_listing_add(&listing->of_assemblies, NULL);
    if (!listing->space)
        return has_methods || error_fail(error, "it has no method with code");
    /* The framework has a hundred thousand methods, which are listed only on request. */
    struct method_listing own = listing->of_assemblies;
    listing->of_assemblies = (struct method_listing){0};
    add_probe(listing, "*:*", NULL);
    listing->of_assemblies = own;
    add_probe(listing, "*:usdt:*", NULL);
    runtime_listing_add(&listing->of_runtime, listing->space, NULL, NULL);
    /* With nothing to list, the search is made again for its explanation. */
    if (!listing->matches.count)
        return add_probe(listing, "*", error);
    struct image *image = listing->space->modules[0].image;
    if (image_is_stripped(image))
        message_print("%s is stripped, so only what it exports has a name; its debug symbols (a "
                      "-dbgsym or -debuginfo package) would add the rest",
                      image_name(image));
    return true;
}

/* A name that works as a PROBE. */
static char *row_name(const struct match *match)
{
    if (match->sites)
        return xprintf("usdt:%s:%s", match->sites->provider, match->sites->name);
    if (!match->symbol)
        return xprintf("0x%" PRIx64, match->address);
    const struct coroutine *coroutine = coroutine_of_match(match);
    if (coroutine)
        return coroutine->compiler == COROUTINE_RUSTC ? xstrdup(coroutine->name)
                                                      : name_with_parameters(coroutine->symbol);
    return match_is_event(match) ? xstrdup(match->symbol) : name_with_parameters(match->symbol);
}

static int compare_rows(const void *left, const void *right)
{
    const struct list_row *a = left, *b = right;
    bool a_is_event = match_is_event(a->match), b_is_event = match_is_event(b->match);
    if (a->module_order != b->module_order)
        return COMPARE(a->module_order, b->module_order);
    if (a_is_event != b_is_event)
        return COMPARE(a_is_event, b_is_event);
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->match->address, b->match->address);
}

/* One row for each function or event, however many probes matched it. */
static void collect_rows(struct listing *listing, struct list_rows *rows)
{
    struct table seen = {0}, first_of_module = {0};
    vec_each(match, &listing->matches) {
        uint64_t image = (uintptr_t)match->image;
        uint64_t key = hash_number(hash_number(hash_number(0, image), match_identity(match)),
                                   (uintptr_t)match->sites);
        if (table_get(&seen, key))
            continue;
        table_put(&seen, key, match);
        if (!table_get(&first_of_module, image))
            table_put(&first_of_module, image, match);
        const struct match *first = table_get(&first_of_module, image);
        vec_push(rows, (struct list_row){match, (size_t)(first - listing->matches.items),
                                         row_name(match)});
        int columns = (int)MIN(strlen(image_name(match->image)), MAX_MODULE_COLUMNS);
        listing->module_columns = MAX(listing->module_columns, columns);
    }
    table_finish(&seen);
    table_finish(&first_of_module);
    vec_sort(rows, compare_rows);
}

/* Names with a leading underscore are left out: they are internal, or mangled twins. */
static void print_aliases(const struct match *match)
{
    const struct symbol *symbol = image_symbol_at(match->image, match->address);
    size_t shown = 0;
    for (size_t i = 0; symbol && i < symbol->name_count && shown < MAX_SHOWN_ALIASES; i++) {
        const char *alias = symbol->names[i];
        if (alias != match->symbol && alias[0] != '_' && !alias[name_base_length(alias)])
            print_clean(shown++ ? ", " : "  (also ", alias, "");
    }
    if (shown)
        putchar(')');
}

/* The debug information of libraries is read only for functions that were asked for. */
static void print_signature(const struct listing *listing, const struct match *match)
{
    if (match_is_event(match) ||
        (!listing->has_probes && match->image != listing->space->modules[0].image))
        return;
    char *signature = arguments_signature(code_point_of_match(match));
    if (signature)
        print_clean("    ", signature, "\n");
    free(signature);
}

static void print_row(const struct listing *listing, const struct list_row *row)
{
    const struct match *match = row->match;
    const char *module = image_name(match->image);
    print_clean("", module, "");
    printf("%*s  %#10" PRIx64, MAX(listing->module_columns - (int)strlen(module), 0), "",
           match->address);
    uint64_t start = 0, end = 0;
    if (!match->sites && !match->is_inlined_only &&
        image_bounds_at(match->image, match->address, &start, &end))
        printf("  %6" PRIu64, end - start);
    else
        printf("  %6s", "-");
    print_clean("  ", row->name, "");
    if (match->sites) {
        size_t operands = match->sites->operand_count;
        printf("  (%zu site%s, %zu argument%s)", match->site_count,
               match->site_count == 1 ? "" : "s", operands, operands == 1 ? "" : "s");
    } else if (match->symbol && !match->is_inlined_only) {
        const char *suffix = match->symbol + name_base_length(match->symbol);
        if (*suffix)
            print_clean("  [", suffix, "]");
        print_aliases(match);
    }
    if (match->snippets && !match_is_event(match)) {
        char *where = inlining_describe(match->image, match->snippets);
        print_clean(match->is_inlined_only ? "  (" : "  (also ", where, ")");
        free(where);
    }
    putchar('\n');
    print_signature(listing, match);
    if (match->note)
        print_clean("    note: ", match->note, "\n");
}

static void print_site(const struct match *match, const struct site *site)
{
    printf("    %-6s %#10" PRIx64 "  %-8s %-9s %s", site_role_name(site->role), site->address,
           site->instruction, site->emulated ? "emulated" : "stepped", site->reason);
    const struct symbol *body = image_symbol_at(match->image, site->address);
    if (body && body->address != match->address) {
        char *name = name_for_display(body->names[0]);
        print_clean(" (in ", name, body->flags & SYMBOL_FRAGMENT ? ".cold)" : ")");
        free(name);
    }
    putchar('\n');
}

/* Frees them. */
static void count_sites(struct listing *listing, struct sites *sites)
{
    vec_each(site, sites)
        listing->emulated_sites += site->emulated;
    listing->sites += sites->count;
    vec_finish(sites);
}

/* False if it is to be probed like any other function. */
static bool print_coroutine(struct listing *listing, struct planner *planner,
                            const struct match *match)
{
    struct sites sites = {0};
    bool is_timed = !match->is_inlined_only && list_coroutine(planner, match, &sites);
    if (match->is_inlined_only ? !coroutine_has_copies(match) : !is_timed)
        return false;
    if (coroutine_has_copies(match))
        is_timed |= list_coroutine_copies(planner, match, &sites);
    listing->functions++;
    listing->timed += is_timed;
    count_sites(listing, &sites);
    return true;
}

static void print_plan(struct listing *listing, struct planner *planner, const struct match *match)
{
    static const char *const verdicts[] = {
        [PLAN_REFUSED] = "not probed",
        [PLAN_COUNT_ONLY] = "counted, not timed",
        [PLAN_SITES] = "timed at its exits",
        [PLAN_TRAMPOLINE] = "timed by a return trampoline",
    };
    struct plan plan = {0};
    plan_function(planner,
                  &(struct plan_request){.address = match->address, .returns = listing->returns},
                  &plan);
    printf("    %s%s%s\n", verdicts[plan.kind], plan.note ? ": " : "", plan.note ? plan.note : "");
    vec_each(site, &plan.sites) {
        print_site(match, site);
        listing->sites++;
        listing->emulated_sites += site->emulated;
    }
    listing->functions++;
    listing->timed += plan.kind == PLAN_SITES || plan.kind == PLAN_TRAMPOLINE;
    listing->counted += plan.kind == PLAN_COUNT_ONLY;
    plan_finish(&plan);
}

static void print_snippets(struct listing *listing, struct planner *planner,
                           const struct match *match)
{
    struct sites sites = {0};
    struct snippet_tally tally =
        list_snippets(planner, match, listing->returns == RETURNS_NONE, &sites);
    if (match->is_inlined_only && !match_is_event(match)) {
        listing->functions++;
        listing->timed += tally.by_verdict[SNIPPET_TIMED] > 0;
        listing->counted += sites.count && !tally.by_verdict[SNIPPET_TIMED];
    }
    count_sites(listing, &sites);
}

static void print_event_sites(const struct match *match)
{
    for (const struct usdt_site *site = match->sites; site < match->sites + match->site_count;
         site++) {
        printf("    %-6s %#10" PRIx64 "  %-8s %-9s %s", "event", site->address, "nop", "emulated",
               site->semaphore_offset ? "guarded by a semaphore" : "always reached");
        for (size_t i = 0; i < site->operand_count; i++)
            if (!site->operands[i].decoded)
                printf("; argument %zu cannot be read", i + 1);
        putchar('\n');
    }
}

static void print_summary(const struct listing *listing)
{
    /* Rounded down, so that 100.0% means all. */
    size_t per_mille = listing->timed * 1000 / listing->functions;
    printf("\n%zu of %zu function%s can be timed (%zu.%zu%%), %zu only counted, %zu not probed.\n",
           listing->timed, listing->functions, listing->functions == 1 ? "" : "s", per_mille / 10,
           per_mille % 10, listing->counted,
           listing->functions - listing->timed - listing->counted);
    printf("The kernel emulates %zu of %zu sites; a stepped one costs several times as much.\n",
           listing->emulated_sites, listing->sites);
}

static void print_listing(struct listing *listing)
{
    struct list_rows rows = {0};
    listing->module_columns = (int)strlen("MODULE");
    collect_rows(listing, &rows);
    printf("%-*s  %10s  %6s  %s\n", listing->module_columns, "MODULE", "ADDRESS", "BYTES", "NAME");
    struct planner *planner = NULL;
    for (size_t i = 0; i < rows.count && !ferror(stdout); i++) {
        const struct match *match = rows.items[i].match;
        print_row(listing, &rows.items[i]);
        if (!listing->shows_plan)
            continue;
        if (i == 0 || match->image != rows.items[i - 1].match->image) {
            planner_destroy(planner);
            planner = planner_create(match->image);
            if (listing->avoids_calls)
                planner_avoid_calls(planner);
        }
        if (match->sites)
            print_event_sites(match);
        else if (print_coroutine(listing, planner, match))
            continue;
        else if (!match->is_inlined_only)
            print_plan(listing, planner, match);
        if (match->snippets && !coroutine_has_copies(match))
            print_snippets(listing, planner, match);
    }
    planner_destroy(planner);
    if (listing->functions)
        print_summary(listing);
    vec_each(row, &rows)
        free(row->name);
    vec_finish(&rows);
}

static void show_progress(void *context, const char *text)
{
    (void)context;
    message_print("%s", text);
}

static int run(const struct arguments *arguments, struct error *error)
{
    progress_listen(show_progress, NULL);
    struct listing listing = {.cache = image_cache_create()};
    bool ok = read_options(&listing, arguments, error) &&
              open_subject(&listing, arguments->words.items[0], error);
    for (size_t i = 1; ok && i < arguments->words.count; i++)
        ok = add_probe(&listing, arguments->words.items[i], error);
    if (ok && arguments->words.count == 1)
        ok = add_everything(&listing, error);
    if (ok && listing.matches.count)
        print_listing(&listing);
    if (ok && listing.matches.count && listing.of_assemblies.methods.count)
        putchar('\n');
    if (ok)
        method_listing_print(&listing.of_assemblies, listing.shows_plan);
    method_listing_finish(&listing.of_assemblies);
    if (ok)
        runtime_listing_print(&listing.of_runtime);
    runtime_listing_finish(&listing.of_runtime);
    matches_finish(&listing.matches);
    space_release(listing.space);
    image_cache_destroy(listing.cache);
    return ok ? 0 : (int)error->kind;
}

static const struct option_spec options[] = {
    {"plan", 0, NULL, "show where the probes would go, and why"},
    {"returns", 0, "HOW", "plan for exits seen by: auto, sites or trampoline"},
    {"count-only", 0, NULL, "plan for counting calls without timing them"},
    {"debuginfod", 0, NULL, "download debug files from DEBUGINFOD_URLS"},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "show what can be probed in a process or a file, and how",
    .usage = "TARGET|FILE [PROBE...] [--plan]",
    .details = "Without a PROBE, lists every function and static event; for a process, those\n"
               "of its libraries too. It attaches nothing, and a file needs no privileges.\n",
    .examples = "perfdash list /usr/bin/redis-server '*Command'\n"
                "perfdash list ./server 'db::Table::*' --plan\n"
                "sudo perfdash list 4182 'libc:str*' 'usdt:*'\n",
    .options = {options},
    .run = run,
};
