#include "collectors/attach/escapes.h"

#include "collectors/runtimes/runtime.h"

#include <string.h>

struct passage {
    enum passage_kind kind;
    struct site site;
};

/* What one file has to do with escapes. */
struct traits {
    bool imports_catcher;

    /* The rest takes its symbols. */
    bool has_symbols_read;
    bool unwinds_unnamed; /* it catches in Rust, or with a nameless copy of __cxa_begin_catch */
    bool raises_in_place; /* OCaml has no function that every exception passes */
    unsigned named;       /* the kinds of passage that it has functions for */
    unsigned missed;      /* of those, the kinds with a function whose jump was not found */
    VEC(struct passage) passages;
};

void escapes_finish(struct escapes *escapes)
{
    table_each(entry, &escapes->by_image)
        vec_finish(&((struct traits *)entry->value)->passages);
    table_finish_freeing(&escapes->by_image);
}

static struct traits *traits_of(struct escapes *escapes, struct image *image)
{
    static const char *const catchers[] = {"__cxa_begin_catch",
                                           "_Unwind_RaiseException",
                                           "setjmp",
                                           "_setjmp",
                                           "__sigsetjmp",
                                           "sigsetjmp",
                                           "getcontext",
                                           "setcontext"};
    struct traits *traits = table_get(&escapes->by_image, (uintptr_t)image);
    if (traits)
        return traits;
    traits = xcalloc(1, sizeof *traits);
    table_put(&escapes->by_image, (uintptr_t)image, traits);
    for (size_t i = 0; i < COUNT_OF(catchers); i++)
        traits->imports_catcher |= image_imports_name(image, catchers[i]);
    return traits;
}

static void add_passages(struct traits *traits, struct planner *planner, uint64_t address,
                         unsigned kinds)
{
    traits->named |= kinds;
    unsigned at_jump = kinds & (PASSAGE_JUMP | PASSAGE_UNWIND), at_entry = kinds & ~at_jump;
    struct sites landings = {0};
    if (at_jump && !plan_landings(planner, address, &landings))
        traits->missed |= at_jump;
    vec_each(site, &landings)
        vec_push(&traits->passages, (struct passage){at_jump, *site});
    vec_finish(&landings);
    if (!at_entry)
        return;
    struct plan plan;
    plan_function(planner, &(struct plan_request){.address = address, .returns = RETURNS_NONE},
                  &plan);
    if (plan.kind != PLAN_REFUSED && plan.on_fiber == (at_entry == PASSAGE_RECOVER))
        vec_push(&traits->passages, (struct passage){at_entry, plan.sites.items[0]});
    plan_finish(&plan);
}

static unsigned kinds_named(const struct runtime *runtime, const char *name)
{
    for (const struct passage_function *function = runtime->passages; function->name; function++)
        if (strcmp(name, function->name) == 0)
            return function->kinds;
    return 0;
}

/* The kinds of passage that the function is, if any. */
static unsigned note_symbol(struct traits *traits, const struct runtime *runtime,
                            const struct symbol *symbol)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < symbol->name_count && !(symbol->flags & SYMBOL_FRAGMENT); i++) {
        traits->unwinds_unnamed |= strcmp(symbol->names[i], "rust_eh_personality") == 0;
        traits->raises_in_place |= strcmp(symbol->names[i], "caml_raise_exn") == 0;
        kinds |= kinds_named(&native_runtime, symbol->names[i]);
        if (runtime != &native_runtime)
            kinds |= kinds_named(runtime, symbol->names[i]);
    }
    return kinds;
}

static const struct traits *traits_by_symbols(struct escapes *escapes, struct image *image)
{
    struct traits *traits = traits_of(escapes, image);
    if (traits->has_symbols_read)
        return traits;
    traits->has_symbols_read = true;
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++) {
        unsigned kinds = note_symbol(traits, runtime_of_image(image), &symbols[i]);
        if (kinds)
            add_passages(traits, uprobes_planner(escapes->uprobes, image), symbols[i].address,
                         kinds);
    }
    traits->unwinds_unnamed |=
        !(traits->named & PASSAGE_CATCH) && image_imports_name(image, "_Unwind_RaiseException");
    return traits;
}

/* Reading the symbols of every library would take too long. */
static bool is_runtime(const struct image *image)
{
    static const char *const stems[] = {"libc.",     "libc-",     "ld-musl",   "libgcc_s",
                                        "libunwind", "libstdc++", "libc++abi", "libstd-"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncmp(image_name(image), stems[i], strlen(stems[i])) == 0)
            return true;
    return false;
}

/* The escapes that a row's calls can meet in one process. */
struct survey {
    VEC(struct image *) images;
    unsigned needed;    /* the kinds of passage that show them all */
    const char *unseen; /* a kind of escape that no probe shows, or NULL */
};

static struct survey survey_escapes(struct escapes *escapes, const struct space *space,
                                    struct image *own)
{
    struct survey survey = {0};
    unsigned found = 0;
    bool unwinds_unnamed = false;
    for (size_t i = 0; i < space->module_count; i++) {
        struct image *image = space->modules[i].image;
        if (i > 0 && image != own && !is_runtime(image))
            continue;
        const struct traits *traits = traits_by_symbols(escapes, image);
        vec_push(&survey.images, image);
        survey.needed |= traits->named | runtime_of_image(image)->certain_passages;
        unwinds_unnamed |= traits->unwinds_unnamed;
        if (traits->raises_in_place)
            survey.unseen = "OCaml's exceptions cannot be probed";
        /* A sanitizer's longjmp only leads to the real one, so one file with all of them will do.
         */
        vec_each(passage, &traits->passages)
            found |= passage->kind & ~(traits->missed & PASSAGE_JUMP);
    }
    /* The unwinder jumps once for each frame with a destructor, so a throw and its catch cost less.
     */
    survey.needed =
        unwinds_unnamed ? survey.needed | PASSAGE_UNWIND : survey.needed & ~PASSAGE_UNWIND;
    if (space->module_count == 1 && image_is_stripped(space->modules[0].image))
        survey.unseen = "a static program without symbols does not show where it throws or jumps";
    else if (!survey.unseen && (survey.needed & ~found))
        survey.unseen = "the place where this program's runtime leaves calls cannot be probed";
    return survey;
}

static bool watch_passage(struct escapes *escapes, struct live_row *row, struct image *image,
                          const struct passage *passage, enum use_kind use)
{
    const struct site *site = &passage->site;
    struct uprobe *uprobe =
        uprobe_get(escapes->uprobes, image, site->address, false, site->emulated);
    struct pd_action action = {
        .frame_offset = site->frame_offset,
        .kind = passage->kind == PASSAGE_JUMP ? PD_ACTION_LONGJMP : PD_ACTION_THROW,
        .condition = site->condition,
        .flags = passage->kind == PASSAGE_RECOVER ? PD_FIBER : 0,
    };
    bool ok = uprobe && !uprobe->refused;
    /* The unwinder's jump is a throw and its catch in one. */
    if (passage->kind & (PASSAGE_JUMP | PASSAGE_THROW | PASSAGE_UNWIND))
        ok = ok && uprobe_serve(escapes->uprobes, uprobe, &action, row, use);
    action.kind = PD_ACTION_CATCH;
    if (passage->kind & (PASSAGE_CATCH | PASSAGE_RECOVER | PASSAGE_UNWIND))
        ok = ok && uprobe_serve(escapes->uprobes, uprobe, &action, row, use);
    return ok;
}

static bool watch(struct escapes *escapes, struct live_row *row, const struct survey *survey,
                  enum use_kind use)
{
    bool ok = true;
    vec_each(image, &survey->images)
        vec_each(passage, &traits_of(escapes, *image)->passages)
            if (passage->kind & survey->needed)
                ok &= watch_passage(escapes, row, *image, passage, use);
    return ok;
}

bool escapes_watch_for_callers(struct escapes *escapes, struct live_row *row,
                               const struct space *space, struct image *caller)
{
    struct survey survey = survey_escapes(escapes, space, caller);
    /* That passage is also hit when no call is left, and a fiber can end without passing it. */
    bool ok = !survey.unseen && !(survey.needed & PASSAGE_RECOVER) &&
              watch(escapes, row, &survey, USE_CALLER_EXIT);
    vec_finish(&survey.images);
    return ok;
}

static bool may_catch(struct escapes *escapes, const struct space *space, struct image *image)
{
    for (size_t i = 0; i < space->module_count; i++)
        if (traits_of(escapes, space->modules[i].image)->imports_catcher)
            return true;
    /* A runtime that is linked in shows no imports. */
    const struct traits *program = traits_by_symbols(escapes, space->modules[0].image);
    return space->module_count == 1 || program->named || program->raises_in_place ||
           runtime_of_image(image)->certain_passages;
}

void escapes_watch_for_jumps(struct escapes *escapes, struct live_row *row,
                             const struct space *space, struct image *image)
{
    bool jumps = row->shares_exits;
    vec_each(use, &row->uses)
        jumps |= use->kind == USE_FOREIGN_EXIT;
    if (!jumps || !row->timed || !may_catch(escapes, space, image))
        return;
    struct survey survey = survey_escapes(escapes, space, image);
    if (!watch(escapes, row, &survey, USE_LEAVE) && !survey.unseen)
        survey.unseen = "a probe where the program leaves calls could not be placed";
    if (survey.unseen) {
        char *note =
            xprintf("other code shares its exits, and %s: a call that is left without a return "
                    "may be timed up to the end of a later one",
                    survey.unseen);
        row_add_note(escapes->live_rows, row, note);
        free(note);
    }
    vec_finish(&survey.images);
}
