/* Finds the parts of coroutines by their symbols. */
#include "collectors/symbols/coroutines.h"

#include "base/text.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/probe.h"
#include "collectors/symbols/snippet.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

struct known {
    struct coroutine coroutine;
    bool is_read, is_ordinary;
    struct known *namesake;
};

struct coroutines {
    struct table by_resume; /* owns them */
    struct table by_part;   /* in C++, by the address of a ramp or a destroyer */
    struct table by_copies; /* to a coroutine in the image's arena */
};

enum part {
    PART_RAMP, /* or any other function */
    PART_RESUME,
    PART_DESTROYER,
};

static size_t suffix_length(const char *name, size_t length, const char *suffix)
{
    size_t wanted = strlen(suffix);
    return length > wanted && memcmp(name + length - wanted, suffix, wanted) == 0 ? wanted : 0;
}

/* GCC names these functions for the type of their argument, which is the ramp's symbol with
 * ".Frame" after it and the length of both before it. Otherwise `name` is the ramp's already. */
static char *ramp_in_frame_type(const char *name, size_t length)
{
    const char *frame = memmem(name, length, ".Frame", strlen(".Frame"));
    for (const char *start = frame; start && start > name; start--) {
        char digits[24];
        snprintf(digits, sizeof digits, "%zu", (size_t)(frame - start) + strlen(".Frame"));
        if (!isdigit((unsigned char)*start) && suffix_length(name, (size_t)(start - name), digits))
            return xstrndup(start, (size_t)(frame - start));
    }
    return xstrndup(name, length);
}

/* Also gives the symbol of the ramp, which the caller frees. */
static enum part cxx_part(const struct symbol *symbol, char **ramp)
{
    static const char *const suffixes[] = {".actor", ".resume", ".destroy", ".cleanup"};
    const char *name = symbol->names[0];
    size_t length = name_base_length(name);
    for (size_t i = 0; i < COUNT_OF(suffixes) && strncmp(name, "_Z", 2) == 0; i++) {
        size_t cut = suffix_length(name, length, suffixes[i]);
        if (cut) {
            *ramp = ramp_in_frame_type(name, length - cut);
            return i < 2 ? PART_RESUME : PART_DESTROYER;
        }
    }
    *ramp = xstrndup(name, length);
    return PART_RAMP;
}

static bool is_whole_function(const struct symbol *symbol)
{
    return !(symbol->flags & (SYMBOL_FRAGMENT | SYMBOL_PART)) &&
           !strstr(symbol->names[0], ".isra") && !strstr(symbol->names[0], ".constprop");
}

static struct known *known_add(struct image *image, enum coroutine_compiler compiler,
                               const char *symbol, char *name, uint64_t resume)
{
    struct known *known = xcalloc(1, sizeof *known);
    known->coroutine =
        (struct coroutine){compiler, arena_strdup(image->arena, name), symbol, .resume = resume};
    table_put(&image->coroutines->by_resume, resume, known);
    free(name);
    return known;
}

static void index_resume(struct image *image, const struct symbol *symbol, struct table *by_ramp)
{
    char *ramp = NULL;
    if (cxx_part(symbol, &ramp) == PART_RESUME && is_whole_function(symbol)) {
        bool is_gcc = strstr(symbol->names[0], ".actor");
        struct known *known =
            known_add(image, is_gcc ? COROUTINE_GCC : COROUTINE_CLANG,
                      arena_strdup(image->arena, ramp), name_for_display(ramp), symbol->address);
        known->namesake = table_get(by_ramp, hash_text(0, ramp));
        table_put(by_ramp, hash_text(0, ramp), known);
    }
    free(ramp);
}

static void index_other_part(struct image *image, const struct symbol *symbol,
                             const struct table *by_ramp)
{
    char *ramp = NULL;
    enum part part = cxx_part(symbol, &ramp);
    struct known *nearest = table_get(by_ramp, hash_text(0, ramp));
    free(ramp);
    if (!nearest || part == PART_RESUME || symbol->flags & (SYMBOL_FRAGMENT | SYMBOL_PART))
        return;
    /* Static functions may share a name. The parts of each lie close together. */
    for (struct known *each = nearest; each; each = each->namesake)
        if (llabs((int64_t)(each->coroutine.resume - symbol->address)) <
            llabs((int64_t)(nearest->coroutine.resume - symbol->address)))
            nearest = each;
    table_put(&image->coroutines->by_part, symbol->address, nearest);
    if (part == PART_RAMP)
        nearest->coroutine.ramp = symbol->address;
    else if (is_whole_function(symbol))
        vec_push(&nearest->coroutine.destroyers, symbol->address);
}

static void index_cxx(struct image *image, const struct symbol *symbols, size_t count)
{
    struct table by_ramp = {0};
    for (size_t i = 0; i < count; i++)
        if (strchr(symbols[i].names[0], '.'))
            index_resume(image, &symbols[i], &by_ramp);
    for (size_t i = 0; i < count && by_ramp.count; i++)
        index_other_part(image, &symbols[i], &by_ramp);
    table_finish(&by_ramp);
}

static struct coroutines *index_of(struct image *image)
{
    if (!image->coroutines) {
        size_t count = 0;
        const struct symbol *symbols = image_symbols(image, &count);
        image->coroutines = xcalloc(1, sizeof *image->coroutines);
        index_cxx(image, symbols, count);
    }
    return image->coroutines;
}

void coroutines_destroy(struct image *image)
{
    struct coroutines *index = image->coroutines;
    if (!index)
        return;
    table_each(entry, &index->by_resume)
        vec_finish(&((struct known *)entry->value)->coroutine.destroyers);
    table_finish_freeing(&index->by_resume);
    table_finish(&index->by_part);
    table_finish(&index->by_copies);
    free(index);
}

char *closure_owner(const char *symbol)
{
    if (!strstr(symbol, "closure$u7d$") && strncmp(symbol, "_RNC", strlen("_RNC")) != 0)
        return NULL;
    char *name = name_for_display(symbol);
    char *last = strstr(name, "::{");
    for (char *next = last; next; next = strstr(next + 1, "::{"))
        last = next;
    if (last && (strcmp(last, "::{{closure}}") == 0 || text_glob("::{closure#*}", last))) {
        *last = '\0';
        return name;
    }
    free(name);
    return NULL;
}

static struct known *find_rust(struct image *image, const struct symbol *symbol)
{
    char *owner = closure_owner(symbol->names[0]);
    if (!owner || !code_checks_resumption(image, symbol)) {
        free(owner);
        return NULL;
    }
    return known_add(image, COROUTINE_RUSTC, symbol->names[0], owner, symbol->address);
}

static void name_frame(struct image *image, struct coroutine *coroutine)
{
    char *name = name_for_display(coroutine->symbol);
    coroutine->frame_name = arena_strdup(image->arena, name);
    free(name);
    if (coroutine->frame.is_block)
        coroutine->name = coroutine->frame_name;
}

static void read_frame(struct image *image, struct known *known)
{
    struct coroutine *coroutine = &known->coroutine;
    struct error error = {0};
    bool has_frame = coroutine_read_frame(image, coroutine, &error);
    known->is_read = has_frame || error.code != EAGAIN;
    known->is_ordinary =
        !has_frame && error.code == ENOENT && coroutine->compiler == COROUTINE_RUSTC;
    coroutine->doubt = has_frame ? NULL : arena_strdup(image->arena, error.message);
    if (image_symbol_at(image, coroutine->resume)->flags & SYMBOL_SPLIT)
        coroutine->doubt = "the compiler has split its code";
    name_frame(image, coroutine);
}

const struct coroutine *coroutine_at(struct image *image, uint64_t address)
{
    const struct symbol *symbol = image_symbol_at(image, address);
    if (!symbol || symbol->address != address || !name_is_mangled(symbol->names[0]))
        return NULL;
    struct known *known = table_get(&index_of(image)->by_resume, address);
    known = known ? known : find_rust(image, symbol);
    if (known && !known->is_read)
        read_frame(image, known);
    return known && !known->is_ordinary ? &known->coroutine : NULL;
}

const struct coroutine *coroutine_of_part(struct image *image, uint64_t address)
{
    const struct coroutines *index = index_of(image);
    const struct known *known = table_get(&index->by_part, address);
    return coroutine_at(image, known ? known->coroutine.resume : address);
}

const struct coroutine *coroutine_of_copies(struct image *image, const struct snippets *copies)
{
    if (!copies || copies->is_line || !entry_is_async_body(*(Dwarf_Die *)copies->items->entry))
        return NULL;
    struct table *known = &index_of(image)->by_copies;
    struct coroutine *coroutine = table_get(known, (uintptr_t)copies);
    char *owner = coroutine ? NULL : closure_owner(copies->name);
    if (!owner)
        return coroutine;
    coroutine = arena_new(image->arena, struct coroutine, 1);
    *coroutine = (struct coroutine){COROUTINE_RUSTC, arena_strdup(image->arena, owner),
                                    .symbol = copies->name};
    free(owner);
    struct error error = {0};
    if (!coroutine_read_inlined_frame(image, *(Dwarf_Die *)copies->items->entry, &coroutine->frame,
                                      &error))
        coroutine->doubt = arena_strdup(image->arena, error.message);
    name_frame(image, coroutine);
    table_put(known, (uintptr_t)copies, coroutine);
    return coroutine;
}

const struct coroutine *coroutine_of_match(const struct match *match)
{
    if (match->is_inlined_only)
        return coroutine_of_copies(match->image, match->snippets);
    const struct coroutine *coroutine = coroutine_at(match->image, match->address);
    return coroutine && !coroutine->doubt ? coroutine : NULL;
}

bool coroutine_has_copies(const struct match *match)
{
    return coroutine_of_copies(match->image, match->snippets) && coroutine_of_match(match);
}
