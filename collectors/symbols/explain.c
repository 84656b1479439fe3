/* Says why a probe matched nothing, and what to try. */
#include "collectors/symbols/debuginfod.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/nearest.h"
#include "collectors/symbols/search.h"
#include "collectors/symbols/usdt.h"

#include <inttypes.h>
#include <stdio.h>

/* The images that the user most likely meant: those named, or else the executable. */
static size_t meant_count(const struct search *search)
{
    return search->probe->module ? search->images.count : MIN(search->images.count, 1);
}

static bool explain_inlined(struct search *search, struct image *image, struct error *error)
{
    const char *name = NULL;
    for (size_t offset = 0; (name = go_table_next_name(image, &offset));)
        if (pattern_fit(&search->pattern, name))
            break;
    if (name)
        error_fail(error,
                   "%.200s has no code of its own in %s: it was inlined into its callers.\n"
                   "Probe one of them, or keep its debug information (no -ldflags=-w or -s).",
                   name, image_name(image));
    return name != NULL;
}

static bool explain_not_function(const struct search *search, struct image *image,
                                 struct error *error)
{
    const char *name = search->probe->pattern;
    Elf64_Sym symbol;
    if (search->pattern.has_wildcard || !image_find_raw_symbol(image, name, &symbol))
        return false;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE && ranges_find(&image->code, symbol.st_value))
        error_fail(error,
                   "%s in %s is a label that may be data, which a probe would corrupt.\n"
                   "If it is a function, declare it with `.type %s, @function`.",
                   name, image_name(image), name);
    else
        error_fail(error, "%s in %s is data, not a function", name, image_name(image));
    return true;
}

static void offer_functions(struct nearest *nearest, struct image *image)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->flags & (SYMBOL_FRAGMENT | SYMBOL_NOT_CALLED))
            continue;
        for (size_t i = 0; i < symbol->name_count; i++) {
            char *name = name_for_display(symbol->names[i]);
            name_simplify(name);
            nearest_offer(nearest, "", name);
            free(name);
        }
    }
}

static size_t offer_events(struct nearest *nearest, struct image *image)
{
    size_t count = 0;
    const struct usdt_site *sites = image_usdt_sites(image, &count);
    for (size_t i = 0; i < count; i++) {
        char *name = xprintf("%s:%s", sites[i].provider, sites[i].name);
        nearest_offer(nearest, "usdt:", name);
        free(name);
    }
    return count;
}

static void explain_no_event(struct search *search, const char *place, struct error *error)
{
    struct nearest nearest;
    const char *pattern = search->probe->pattern;
    nearest_init(&nearest, strncmp(pattern, "*:", 2) == 0 ? pattern + 2 : pattern);
    size_t count = 0;
    vec_each(image, &search->images)
        count += offer_events(&nearest, *image);
    char *names = nearest_finish(&nearest);
    if (names)
        error_fail(error, "no event matches '%s' in %s.\nDid you mean %s?", search->probe->text,
                   place, names);
    else
        error_fail(error, "no event matches '%s' in %s.\n%s", search->probe->text, place,
                   count ? "To see them all: perfdash list TARGET 'usdt:*'"
                         : "It was built without static events (USDT).");
    free(names);
}

static void write_causes(FILE *out, const struct search *search)
{
    for (size_t i = 0; i < meant_count(search); i++) {
        struct image *image = search->images.items[i];
        if (!image_is_stripped(image))
            continue;
        fprintf(out,
                " %s is stripped: install its debug symbols (a -dbgsym or -debuginfo "
                "package), %sor probe %s:0xADDRESS.",
                image_name(image),
                downloads_are_allowed() ? "which debuginfod did not give, " : "try --debuginfod, ",
                image_name(image));
        break;
    }
    const char *failure = inlining_find(search->images.items[0], &search->pattern)->failure;
    if (failure)
        fprintf(out, " Inlined functions were not sought, because %s.", failure);
    if (search->space->has_generated_code)
        fputs(" The process has JIT-compiled code, which is in no file and cannot be probed.", out);
    if (search->space->unreadable)
        fprintf(out, " %s could not be opened; try with sudo.", search->space->unreadable);
}

static void explain_no_function(struct search *search, const char *place, struct error *error)
{
    struct nearest nearest;
    nearest_init(&nearest, search->probe->pattern);
    vec_each(image, &search->images) {
        offer_functions(&nearest, *image);
        offer_events(&nearest, *image);
    }
    char *names = nearest_finish(&nearest);
    char advice[sizeof error->message] = "";
    FILE *out = fmemopen(advice, sizeof advice - 1, "w");
    if (out) {
        if (names)
            fprintf(out, " Did you mean %s?", names);
        write_causes(out, search);
        fclose(out);
    }
    error_fail(error, "no function matches '%.200s' in %s.\n%s", search->probe->text, place,
               advice[0] ? advice + 1 : "'perfdash list' shows what can be probed.");
    free(names);
}

static void explain_refusal(const struct search *search, struct error *error)
{
    const struct probe *probe = search->probe;
    uint64_t start = 0, end = 0;
    struct image *image = search->images.items[0];
    if (probe->kind != PROBE_ADDRESS)
        error_fail(error, "%s %s", search->refused_name, search->refusal);
    else if (image_bounds_at(image, probe->address, &start, &end) &&
             !image_entry_refusal(image, start))
        error_fail(error, "%s %s.\nThe function that holds it is %s:0x%" PRIx64 ".", probe->text,
                   search->refusal, image_name(image), start);
    else
        error_fail(error, "%s %s%s", probe->text, search->refusal,
                   search->space->has_generated_code &&
                           !space_module_at(search->space, probe->address)
                       ? ".\nThe process has JIT-compiled code, which cannot be probed."
                       : "");
}

void search_explain_miss(struct search *search, struct error *error)
{
    if (!search->images.count) {
        error_fail(error, "'%s' matches nothing: no code is mapped", search->probe->text);
        return;
    }
    if (search->probe->kind == PROBE_LINE) {
        *error = search->line_error;
        return;
    }
    if (search->refusal) {
        explain_refusal(search, error);
        return;
    }
    for (size_t i = 0; search->probe->kind == PROBE_NAME && i < meant_count(search); i++)
        if (explain_not_function(search, search->images.items[i], error) ||
            explain_inlined(search, search->images.items[i], error))
            return;
    const char *others = search->probe->module ? " or the like" : " or its libraries";
    char *place = xprintf("%s%s", image_name(search->images.items[0]),
                          search->images.count > 1 ? others : "");
    if (search->probe->kind == PROBE_EVENT)
        explain_no_event(search, place, error);
    else
        explain_no_function(search, place, error);
    free(place);
}
