/* Finds where the future of a Rust async function is dropped. */
#include "base/text.h"
#include "collectors/arch/machine.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/names.h"

#include <string.h>

enum {
    MOST_DEPTH = 64
};

/* Whether `symbol` is that of drop_in_place<T>, and T is the coroutine's closure. `word` is
 * a part of that which needs no demangling. */
static bool drops_it(const char *symbol, const char *closure, const char *word)
{
    if (!strstr(symbol, "drop_in_place") || !strstr(symbol, word))
        return false;
    char *name = name_for_display(symbol);
    char *type = strchr(name, '<');
    if (type) {
        name[strlen(name) - 1] = '\0';
        name_simplify(type + 1);
    }
    bool is_it = type && strcmp(type + 1, closure) == 0;
    free(name);
    return is_it;
}

const struct inlined_functions *coroutine_inlined_drops(struct image *image)
{
    struct pattern pattern;
    pattern_init(&pattern, "core::ptr::drop_in_place*<*{closure*");
    const struct inlined_functions *found = inlining_find(image, &pattern);
    pattern_finish(&pattern);
    return found;
}

/* A copy has no argument, but must read the future's state to know what there is to drop. */
static void add_copy(struct image *image, const struct coroutine *coroutine,
                     const struct snippet *copy, struct coroutine_drops *drops)
{
    struct inlined_call calls[MOST_DEPTH];
    for (size_t i = 0; i < copy->range_count; i++) {
        const struct range *range = &copy->ranges[i];
        struct byte_load load = {0};
        while (code_next_byte_load(image, range->start, range->end, &load))
            if (image_inlined_at(image, load.address, calls, MOST_DEPTH) == copy->depth)
                vec_push(drops, (struct coroutine_drop){copy->host, load.address, load.base,
                                                        (int64_t)load.displacement -
                                                            coroutine->frame.state_offset});
    }
}

static void add_rust(struct image *image, const struct coroutine *coroutine,
                     struct coroutine_drops *drops)
{
    char *closure = xstrdup(coroutine->frame_name);
    name_simplify(closure);
    struct pattern pattern;
    pattern_init(&pattern, closure);
    const char *word = pattern.required ? pattern.required : "";
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        for (size_t i = 0; i < symbol->name_count && !(symbol->flags & SYMBOL_FRAGMENT); i++)
            if (drops_it(symbol->names[i], closure, word))
                vec_push(drops,
                         (struct coroutine_drop){symbol->address, .base = MACHINE_FIRST_ARGUMENT});
    vec_each(function, &coroutine_inlined_drops(image)->all) {
        if (!drops_it((*function)->copies.name, closure, word))
            continue;
        inlining_load(image, &(*function)->copies);
        vec_each(copy, &(*function)->copies)
            add_copy(image, coroutine, copy, drops);
    }
    pattern_finish(&pattern);
    free(closure);
}

struct coroutine_drops coroutine_drops(struct image *image, const struct coroutine *coroutine)
{
    struct coroutine_drops drops = {0};
    vec_each(destroyer, &coroutine->destroyers)
        vec_push(&drops, (struct coroutine_drop){*destroyer, .base = MACHINE_FIRST_ARGUMENT});
    if (coroutine->compiler == COROUTINE_RUSTC)
        add_rust(image, coroutine, &drops);
    return drops;
}
