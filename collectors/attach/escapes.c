#include "collectors/attach/escapes.h"

#include "collectors/engine.h"

#include <string.h>

struct runtime_function {
    const char *name;
    enum pd_action_kind kind;
};

static const struct runtime_function runtime_functions[] = {
    {"longjmp", PD_ACTION_LONGJMP},
    {"_longjmp", PD_ACTION_LONGJMP},
    {"siglongjmp", PD_ACTION_LONGJMP},
    {"__longjmp_chk", PD_ACTION_LONGJMP},
    {"_Unwind_RaiseException", PD_ACTION_THROW},
    {"__cxa_begin_catch", PD_ACTION_CATCH},
};

struct passage {
    uint64_t address;
    enum pd_action_kind kind;
};

/* What one file has to do with escapes. */
struct traits {
    bool panics;
    bool hides_runtime; /* it may have its own copy of such a function, without a name */
    VEC(struct passage) passages;
};

void escapes_finish(struct escapes *escapes)
{
    table_each(entry, &escapes->by_image)
        vec_finish(&((struct traits *)entry->value)->passages);
    table_finish_freeing(&escapes->by_image);
}

static void note_symbol(struct traits *traits, const struct symbol *symbol)
{
    for (size_t i = 0; i < symbol->name_count && !(symbol->flags & SYMBOL_FRAGMENT); i++) {
        traits->panics |= strcmp(symbol->names[i], "rust_eh_personality") == 0;
        for (size_t j = 0; j < COUNT_OF(runtime_functions); j++) {
            if (strcmp(symbol->names[i], runtime_functions[j].name) == 0) {
                vec_push(&traits->passages,
                         (struct passage){symbol->address, runtime_functions[j].kind});
                return;
            }
        }
    }
}

static const struct traits *traits_of(struct escapes *escapes, struct image *image)
{
    struct traits *traits = table_get(&escapes->by_image, (uintptr_t)image);
    if (traits)
        return traits;
    traits = xcalloc(1, sizeof *traits);
    table_put(&escapes->by_image, (uintptr_t)image, traits);
    traits->panics = image_is_go(image);
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        note_symbol(traits, &symbols[i]);
    traits->hides_runtime =
        !traits->passages.count && image_imports_name(image, "_Unwind_RaiseException");
    return traits;
}

static bool watch_passage(struct engine *engine, struct probed *probed, struct image *image,
                          struct passage passage, enum use_kind kind)
{
    struct plan_request request = {
        .address = passage.address, .returns = RETURNS_NONE, .argument_count = 1};
    struct plan plan;
    plan_function(spots_planner(&engine->spots, image), &request, &plan);
    bool ok = plan.kind != PLAN_REFUSED;
    if (ok) {
        const struct site *entry = &plan.sites.items[0];
        struct pd_action action = {
            .frame_offset = entry->frame_offset,
            .kind = (uint8_t)passage.kind,
            .condition = entry->condition,
        };
        struct spot *spot = spot_get(engine, image, entry->address, false, entry->emulated);
        ok = spot && !spot->refused && spot_serve(engine, spot, &action, probed, kind);
    }
    plan_finish(&plan);
    return ok;
}

/* Reading the symbols of every library would take too long. */
static bool is_runtime(const struct image *image)
{
    static const char *const stems[] = {"libc.",     "libc-",     "ld-musl",  "libgcc_s",
                                        "libunwind", "libstdc++", "libc++abi"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncmp(image_name(image), stems[i], strlen(stems[i])) == 0)
            return true;
    return false;
}

static bool watch(struct engine *engine, struct probed *probed, const struct space *space,
                  struct image *caller, enum use_kind kind)
{
    if (space->module_count == 1 && image_is_stripped(space->modules[0].image))
        return false;
    for (size_t i = 0; i < space->module_count; i++) {
        struct image *image = space->modules[i].image;
        if (i > 0 && image != caller && !is_runtime(image))
            continue;
        const struct traits *traits = traits_of(&engine->escapes, image);
        if (traits->panics || traits->hides_runtime)
            return false;
        vec_each(passage, &traits->passages)
            if (!watch_passage(engine, probed, image, *passage, kind))
                return false;
    }
    return true;
}

bool escapes_watch_for_callers(struct engine *engine, struct probed *probed,
                               const struct space *space, struct image *caller)
{
    return watch(engine, probed, space, caller, USE_CALLER_EXIT);
}

static bool is_caught_in(struct image *image)
{
    static const char *const catchers[] = {"__cxa_begin_catch", "setjmp", "_setjmp", "__sigsetjmp",
                                           "sigsetjmp"};
    for (size_t i = 0; i < COUNT_OF(catchers); i++)
        if (image_imports_name(image, catchers[i]))
            return true;
    return false;
}

void escapes_watch_for_jumps(struct engine *engine, struct probed *probed,
                             const struct space *space, struct image *image)
{
    bool jumps = false;
    vec_each(use, &probed->uses)
        jumps |= use->kind == USE_FOREIGN_EXIT;
    if (!jumps || !probed->timed)
        return;
    struct image *program = space->modules[0].image;
    if (is_caught_in(program) || (image != program && is_caught_in(image)))
        watch(engine, probed, space, image, USE_LEAVE);
}
