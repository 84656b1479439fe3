#include "collectors/survey/callee_tally.h"

#include "collectors/plan/plan.h"
#include "collectors/plan/snippets.h"
#include "collectors/survey/traits.h"
#include "collectors/symbols/ifunc.h"
#include "collectors/symbols/inlining.h"

#include <string.h>

/* NULL if it cannot be probed, or is the caller itself. */
static struct tallied_callee *callee_at(struct callee_tally *tally, struct code_place place)
{
    if (!place.module || strcmp(image_path(place.module->image), "[vdso]") == 0)
        return NULL;
    struct image *image = place.module->image;
    uint64_t key = hash_number((uintptr_t)image, place.address);
    struct tallied_callee *callee = table_get(&tally->by_address, key);
    if (callee || (image == tally->image && place.address == tally->address) ||
        image_entry_refusal(image, place.address))
        return callee;
    callee = table_get_or_add(&tally->by_address, key, sizeof *callee);
    callee->module = *place.module;
    callee->address = place.address;
    callee->symbol = image_symbol_at(image, place.address);
    vec_push(&tally->callees, callee);
    return callee;
}

static struct tallied_callee *add_from_code(struct callee_tally *tally, const struct member *member,
                                            struct callee target)
{
    struct image *image = tally->image;
    if (target.import_slot && !import_resolve(member->space, member->pid, tally->image,
                                              target.import_slot, &image, &target.address))
        return NULL;
    struct tallied_callee *callee = callee_at(
        tally, (struct code_place){space_module_of(member->space, image), target.address});
    if (callee && target.import_slot)
        callee->import_name = image_import_at(tally->image, target.import_slot);
    return callee;
}

static void add_tail_jump(struct callee_tally *tally, const struct member *member,
                          struct callee target)
{
    struct tallied_callee *callee = add_from_code(tally, member, target);
    if (callee)
        callee->ends_call = true;
}

static void read_code(struct callee_tally *tally, const struct member *member)
{
    struct planner *planner = planner_create(tally->image);
    struct callees targets = {0};
    tally->pointer_calls = plan_callees(planner, tally->address, &targets);
    if (tally->copies)
        tally->pointer_calls += plan_snippet_callees(planner, tally->copies, &targets);
    vec_each(target, &targets) {
        struct tallied_callee *callee = add_from_code(tally, member, *target);
        if (callee)
            callee->is_in_code = !function_is_compiler_helper(callee->symbol);
    }
    vec_finish(&targets);

    struct plan plan;
    plan_function(planner,
                  &(struct plan_request){.address = tally->address, .returns = RETURNS_SITES},
                  &plan);
    vec_each(body, &plan.bodies)
        add_tail_jump(tally, member, (struct callee){.address = *body});
    vec_each(site, &plan.sites)
        if (site->role == SITE_LEAVE && site->import_slot)
            add_tail_jump(tally, member, (struct callee){.import_slot = site->import_slot});
    plan_finish(&plan);
    planner_destroy(planner);
}

static const struct module *module_named(const struct space *space, const char *name)
{
    for (size_t i = 0; name && i < space->module_count; i++)
        if (strcmp(image_name(space->modules[i].image), name) == 0)
            return &space->modules[i];
    return NULL;
}

bool callee_tally_init(struct callee_tally *tally, const struct family *family,
                       const struct row *row, struct error *error)
{
    *tally = (struct callee_tally){.family = family, .address = row->address};
    vec_each(member, &family->members) {
        const struct module *module = module_named((*member)->space, row->module);
        if (!module)
            continue;
        bool has_code = !image_entry_refusal(module->image, row->address);
        if (!has_code || inlining_is_quick(module->image))
            tally->copies = inlining_copies_of(module->image, row->name, row->address);
        if (tally->copies || has_code) {
            tally->image = module->image;
            if (tally->copies)
                inlining_load(tally->image, tally->copies);
            /* Its address may also be that of the function that it was inlined into. */
            if (tally->copies && tally->copies->address == row->address)
                tally->address = UINT64_MAX;
            read_code(tally, *member);
            return true;
        }
    }
    return error_fail(error, "no running process has that function's file");
}

void callee_tally_finish(struct callee_tally *tally)
{
    vec_finish(&tally->callees);
    vec_finish(&tally->stack);
    table_finish_freeing(&tally->by_address);
    table_finish_freeing(&tally->owners);
}

/* The function that `parse.cold` is a part of, or 0. */
static uint64_t owner_of_fragment(struct image *image, const struct symbol *fragment)
{
    const char *name = fragment->names[0];
    const char *suffix = strstr(name, ".cold");
    size_t length = suffix ? (size_t)(suffix - name) : 0;
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; length && i < count; i++)
        for (size_t j = 0; j < symbols[i].name_count; j++)
            if (strncmp(symbols[i].names[j], name, length) == 0 && !symbols[i].names[j][length])
                return symbols[i].address;
    return 0;
}

/* `address` is in the module's file. */
static struct code_place place_of(struct callee_tally *tally, const struct module *module,
                                  uint64_t address)
{
    uint64_t start;
    uint64_t end;
    if (!module || !image_bounds_at(module->image, address, &start, &end))
        return (struct code_place){0};
    if (module->image == tally->image && tally->copies && snippets_at(tally->copies, address))
        return (struct code_place){module, tally->address};
    const struct symbol *symbol = image_symbol_at(module->image, start);
    if (symbol && symbol->name_count && (symbol->flags & SYMBOL_FRAGMENT)) {
        uint64_t *owner = table_get(&tally->owners, (uintptr_t)symbol);
        if (!owner) {
            owner = table_get_or_add(&tally->owners, (uintptr_t)symbol, sizeof *owner);
            *owner = owner_of_fragment(module->image, symbol);
        }
        start = *owner;
    }
    return (struct code_place){start ? module : NULL, start};
}

static bool is_caller(const struct callee_tally *tally, struct code_place place)
{
    return place.module && place.module->image == tally->image && place.address == tally->address;
}

/* The callee in frame `index` of the tally's stack, unless this stack has had it before. */
static struct tallied_callee *callee_in_frame(struct callee_tally *tally, size_t index)
{
    struct code_place place = tally->stack.items[index];
    if (!place.module)
        return NULL;
    bool is_called =
        index + 1 < tally->stack.count && is_caller(tally, tally->stack.items[index + 1]);
    struct tallied_callee *callee =
        is_called ? callee_at(tally, place)
                  : table_get(&tally->by_address,
                              hash_number((uintptr_t)place.module->image, place.address));
    if (!callee || !(is_called || callee->ends_call) || callee->last_stack == tally->stacks)
        return NULL;
    callee->last_stack = tally->stacks;
    return callee;
}

static void add_sighting(void *context, const struct sighting *sighting)
{
    struct callee_tally *tally = context;
    bool has_caller = false;
    tally->stack.count = 0;
    tally->stacks++;
    for (size_t i = 0; i < sighting->frame_count; i++) {
        uint64_t pc = sighting->frames[i].pc - (i > 0);
        const struct module *module = space_module_at(sighting->member->space, pc);
        struct code_place place = place_of(tally, module, module ? pc - module->bias : 0);
        vec_push(&tally->stack, place);
        has_caller |= is_caller(tally, place);
    }
    for (size_t i = 0; i < tally->stack.count; i++) {
        struct tallied_callee *callee = callee_in_frame(tally, i);
        if (callee) {
            callee->sightings++;
            callee->ns += sighting->ns;
        }
    }
    if (!has_caller)
        return;
    tally->sightings++;
    tally->ns += sighting->ns;
    tally->own_ns += is_caller(tally, tally->stack.items[0]) ? sighting->ns : 0;
}

struct watch_listener callee_tally_listener(struct callee_tally *tally)
{
    return (struct watch_listener){.on_sighting = add_sighting, .context = tally};
}

/* A frame has only its file's name, which is looked up in the processes that have the caller. */
static const struct module *module_of_frame(const struct callee_tally *tally,
                                            const struct frame *frame)
{
    if (frame->function && strcmp(frame->function, "...") == 0)
        return NULL;
    vec_each(member, &tally->family->members) {
        const struct space *space = (*member)->space;
        const struct module *module =
            space_module_of(space, tally->image) ? module_named(space, frame->module) : NULL;
        if (module)
            return module;
    }
    return NULL;
}

static void add_part(struct callee_tally *tally, const struct why_part *part)
{
    tally->stack.count = 0;
    tally->stacks++;
    vec_each(each, &part->stack) {
        const struct frame *frame = *each;
        /* All but the innermost have a return address, which may be past their function's end. */
        uint64_t address = frame->address - (tally->stack.count > 0);
        if (frame->inlined && each + 1 < part->stack.items + part->stack.count)
            continue;
        struct code_place place = place_of(tally, module_of_frame(tally, frame), address);
        vec_push(&tally->stack, place);
    }
    for (size_t i = 0; i < tally->stack.count; i++) {
        struct tallied_callee *callee = callee_in_frame(tally, i);
        if (callee)
            callee->slow_ns += MAX(part->ns, 0);
    }
}

void callee_tally_add_slow_call(struct callee_tally *tally, const struct slow_call *call)
{
    vec_each(part, &call->why)
        add_part(tally, part);
    vec_each(each, &tally->callees) {
        struct tallied_callee *callee = *each;
        double share = (double)callee->slow_ns / (double)MAX(call->duration_ns, 1);
        callee->slow_share = MAX(callee->slow_share, MIN(share, 1));
        callee->slow_ns = 0;
    }
}
