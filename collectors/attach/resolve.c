#include "collectors/attach/resolve.h"

#include "base/progress.h"
#include "collectors/attach/binding.h"
#include "collectors/attach/coroutines.h"
#include "collectors/attach/escapes.h"
#include "collectors/attach/fields.h"
#include "collectors/attach/filters.h"
#include "collectors/attach/placement.h"
#include "collectors/attach/snippets.h"
#include "collectors/attach/spans.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/snippet.h"
#include "collectors/symbols/stack_copying.h"

#include <inttypes.h>
#include <string.h>

enum {
    ANNOUNCED_FUNCTIONS = 20000, /* so many take over a second */
};

static struct instance instance_of(const struct match *match)
{
    return (struct instance){match->image, match_identity(match)};
}

static struct finding *finding_for(struct findings *findings, const struct match *match, bool add)
{
    struct instance instance = instance_of(match);
    uint64_t key = hash_number((uintptr_t)instance.image, instance.address);
    struct finding *finding = table_get(&findings->by_address, key);
    if (finding || !add)
        return finding;
    finding = xcalloc(1, sizeof *finding);
    finding->match = *match;
    finding->match.note = match->note ? xstrdup(match->note) : NULL;
    vec_push(&findings->all, finding);
    table_put(&findings->by_address, key, finding);
    return finding;
}

void findings_finish(struct findings *findings)
{
    plan_ahead_destroy(findings->ahead);
    vec_each(finding, &findings->all) {
        free((*finding)->match.note);
        vec_finish(&(*finding)->points);
    }
    vec_finish(&findings->all);
    table_finish_freeing(&findings->by_address);
}

static void select_matches(struct findings *findings, struct rule *rule,
                           const struct matches *matches)
{
    vec_each(match, matches) {
        if (table_get(&rule->images_done, (uintptr_t)match->image))
            continue;
        struct finding *finding = finding_for(findings, match, true);
        if (rule->span)
            vec_push(&finding->points, rule);
        else
            finding->selected = true;
    }
    vec_each(match, matches)
        table_put(&rule->images_done, (uintptr_t)match->image, match->image);
}

/* Processes with the same files give the same matches, and servers start many such. */
static bool is_new_space(struct rules *rules, const struct space *space)
{
    uint64_t key = rules_space_key(space);
    bool is_new = !table_get(&rules->spaces_done, key);
    table_put(&rules->spaces_done, key, rules);
    return is_new;
}

/* A span's filter is judged by the fields of its first point. */
static void add_tested_fields(struct finding *finding, struct arena *arena)
{
    filters_add_paths(&finding->settings, finding->settings.where, arena);
    vec_each(rule, &finding->points)
        if ((*rule)->point.index == 0)
            filters_add_paths(&finding->settings, (*rule)->span->settings.where, arena);
}

/* A span is split by a field of its first point, and paired by one of every point. */
static void bind_fields(struct probes *probes, struct findings *findings)
{
    struct binder binder = {0};
    vec_each(each, &findings->all) {
        struct finding *finding = *each;
        if (finding->match.sites)
            continue;
        vec_each(rule, &finding->points) {
            const struct span_rule *span = &(*rule)->span->settings;
            fields_require(&finding->settings, span->key, probes->target->arena);
            if ((*rule)->point.index == 0)
                fields_require(&finding->settings, span->by, probes->target->arena);
        }
        binder_bind(&binder, probes, code_point_of_match(&finding->match), &finding->settings);
    }
    binder_finish(&binder, &findings->wrong_field);
}

/* For the file of the first finding. A glob that matches thousands mostly does so in one. */
static void start_planning(struct probes *probes, struct findings *findings)
{
    struct placement_context context = {findings->space, findings->pid,
                                        .returns = placement_returns(probes, findings->space)};
    struct image *image = findings->all.items[0]->match.image;
    struct plan_requests requests = {0};
    vec_each(each, &findings->all) {
        const struct match *match = &(*each)->match;
        if (match->image == image && !match->sites && !match->is_inlined_only)
            vec_push(&requests,
                     placement_request(probes, &context, instance_of(match), &(*each)->settings));
    }
    if (requests.count >= ANNOUNCED_FUNCTIONS)
        progress_tell("preparing probes for %zu functions of %s", requests.count,
                      image_name(image));
    findings->ahead = plan_ahead_create(image, requests, probes->uprobes->shadow_stacks);
}

void resolve_match(struct probes *probes, struct findings *findings)
{
    struct rules *rules = probes->rules;
    findings->has_new_files = is_new_space(rules, findings->space);
    if (!findings->has_new_files)
        return;
    struct matches *found = xcalloc(rules->all.count, sizeof *found);
    for (size_t i = 0; i < rules->all.count; i++) {
        struct rule *rule = rules->all.items[i];
        rule->matched |= probe_resolve(&rule->probe, probes->target->images, findings->space,
                                       findings->pid, &found[i], NULL);
        if (!rule->settings.implied)
            select_matches(findings, rule, &found[i]);
    }
    for (size_t i = 0; i < rules->all.count; i++) {
        vec_each(match, &found[i]) {
            struct finding *finding = finding_for(findings, match, false);
            if (finding)
                probe_rule_overlay(&finding->settings, &rules->all.items[i]->settings);
        }
        matches_finish(&found[i]);
    }
    free(found);
    vec_each(finding, &findings->all)
        add_tested_fields(*finding, rules->arena);
    bind_fields(probes, findings);
    if (findings->all.count)
        start_planning(probes, findings);
}

void resolve_pick(struct findings *findings, struct instance instance, const char *name)
{
    const struct symbol *symbol = image_symbol_at(instance.image, instance.address);
    if (!name || !*name)
        name = symbol && symbol->address == instance.address ? symbol->names[0] : NULL;
    struct match match = {.image = instance.image, .address = instance.address, .symbol = name};
    match_add_copies(&match);
    finding_for(findings, &match, true)->selected = true;
}

void resolve_explain(struct probes *probes, const struct rule *rule, const struct space *space,
                     pid_t pid, struct error *error)
{
    struct matches matches = {0};
    if (probe_resolve(&rule->probe, probes->target->images, space, pid, &matches, error))
        error_fail(error, "nothing matches '%s'", rule->probe.text);
    matches_finish(&matches);
}

bool resolve_awaits_module(struct probes *probes, const struct rule *rule,
                           const struct space *space, pid_t pid)
{
    const char *module = rule->probe.module;
    if (!module || strchr(module, '/'))
        return false;
    char anything[] = "*";
    struct probe probe = {
        .text = anything, .module = rule->probe.module, .pattern = anything, .symbols_only = true};
    struct matches matches = {0};
    bool loaded = probe_resolve(&probe, probes->target->images, space, pid, &matches, NULL);
    matches_finish(&matches);
    /* An executable without symbols is no reason to wait. */
    return !loaded && !strstr(image_name(space->modules[0].image), module);
}

/* The names under which a finding is shown. They are allocated, and the module is the image's. */
struct naming {
    char *name, *symbol;
    const char *module;
};

static struct naming naming_of(const struct match *match)
{
    struct naming naming = {.module = image_name(match->image)};
    const struct coroutine *coroutine = match->sites ? NULL : coroutine_of_match(match);
    if (coroutine)
        return (struct naming){xstrdup(coroutine->name), xstrdup(coroutine->symbol), naming.module};
    if (match->sites)
        naming.symbol = xprintf("%s:%s", match->sites->provider, match->sites->name);
    else
        naming.symbol =
            match->symbol ? xstrdup(match->symbol) : xprintf("0x%" PRIx64, match->address);
    naming.name = match_is_event(match) ? xstrdup(naming.symbol) : name_for_display(naming.symbol);
    return naming;
}

static bool has_instance_in(const struct live_row *row, const struct image *image)
{
    vec_each(instance, &row->instances)
        if (instance->image == image)
            return true;
    return false;
}

/* The row of the same function in another build of its file, or of the same event in any other
 * file; otherwise a new row. */
static struct live_row *row_for(struct probes *probes, const struct finding *finding,
                                const struct naming *naming, struct error *error)
{
    const struct match *match = &finding->match;
    /* rustc makes several copies of an async function, and any of them may resume a call. */
    const struct coroutine *coroutine = coroutine_of_match(match);
    bool joins = coroutine && coroutine->compiler == COROUTINE_RUSTC && !coroutine->frame.is_block;
    uint64_t key = hash_text(match->sites ? 0 : hash_text(1 + joins, naming->module),
                             joins ? naming->name : naming->symbol);
    struct live_row *row = NULL;
    for (; (row = table_get(&probes->live_rows->by_name, key)); key++)
        if (joins || !has_instance_in(row, match->image))
            return row;
    struct arena *arena = probes->target->arena;
    row = live_rows_add(probes->live_rows, match_is_event(match) ? ROW_EVENT : ROW_FUNCTION,
                        arena_strdup(arena, naming->name), &finding->settings);
    if (!row) {
        error_fail(error, "no room for %s: this session holds %zu probes; name more at the start",
                   naming->name, probes->live_rows->all.count);
        return NULL;
    }
    if (strcmp(naming->name, naming->symbol) != 0)
        row->symbol = arena_strdup(arena, naming->symbol);
    row->module = arena_strdup(arena, naming->module);
    if (!row->rule.category)
        row->rule.category =
            match->sites ? arena_strdup(arena, match->sites->provider) : row->module;
    row->hidden = true;
    row->kernel->flags |= PD_ROW_HIDDEN;
    if (!fields_configure(probes, row, error)) {
        row->placed = false;
        return NULL;
    }
    table_put(&probes->live_rows->by_name, key, row);
    return row;
}

/* Why nothing true could be counted of it, or NULL. The caller frees it. */
static char *refusal_of(const struct match *match, const struct plan *plan,
                        const struct coroutine_steps *copies)
{
    if (plan->kind == PLAN_REFUSED)
        return xstrdup(plan->note);
    if (!match->is_inlined_only || !copies->doubt)
        return NULL;
    char *where = inlining_describe(match->image, match->snippets);
    char *refusal = xprintf("it is async, and %s, where its calls cannot be told apart: %s. Probe "
                            "what awaits it instead",
                            where, copies->doubt);
    free(where);
    return refusal;
}

/* Leaves `*made` NULL for a function that cannot be probed. */
static bool make_row(struct probes *probes, const struct placement_context *context,
                     const struct finding *finding, struct live_row **made, struct error *error)
{
    const struct match *match = &finding->match;
    struct naming naming = naming_of(match);
    struct plan plan = {.kind = PLAN_SITES};
    if (!match->sites && !match->is_inlined_only)
        placement_plan(probes, context, instance_of(match), &finding->settings, &plan);
    struct coroutine_steps copies = {0};
    if (coroutine_has_copies(match))
        coroutine_steps_find_inlined(&copies, uprobes_planner(probes->uprobes, match->image),
                                     match->image, match->snippets);
    char *refusal = refusal_of(match, &plan, &copies);
    bool ok = true;
    if (refusal) {
        journal_note(&probes->target->journal, "%s is not probed: %s", naming.name, refusal);
        error_fail(error, "cannot probe %s: %s", naming.name, refusal);
    } else if (!(*made = row_for(probes, finding, &naming, error))) {
        ok = false;
    } else if (match->sites) {
        placement_add_event(probes, *made, match);
    } else {
        snippets_adopt(probes, *made, match);
        if (!match->is_inlined_only)
            placement_add_function(probes, context, *made, instance_of(match), &plan);
        if (copies.coroutine)
            coroutine_place_copies(probes, *made, match, &copies);
        else
            snippets_place(probes, context, *made, match->image);
        escapes_watch_for_jumps(probes->escapes, *made, context->space, match->image);
    }
    free(refusal);
    coroutine_steps_finish(&copies);
    plan_finish(&plan);
    free(naming.name);
    free(naming.symbol);
    return ok;
}

static void show(struct probes *probes, struct live_row *row, const struct finding *finding)
{
    row_add_note(probes->live_rows, row, finding->match.note);
    if (!finding->selected)
        return;
    row->hidden = false;
    row->kernel->flags &= ~(uint32_t)PD_ROW_HIDDEN;
    if (finding->settings.category)
        row->rule.category = finding->settings.category;
}

static void note_stack_copying(struct probes *probes, const struct space *space)
{
    const char *library = stack_copying_library(space);
    if (!library)
        return;
    char *note =
        xprintf("%s can run several coroutines on one stack: calls that they are suspended "
                "in may be abandoned, or timed up to another's return",
                library);
    /* A function with the trampoline is proven not to switch. */
    vec_each(row, &probes->live_rows->all)
        if ((*row)->kind == ROW_FUNCTION && (*row)->timed && !(*row)->trampoline)
            row_add_note(probes->live_rows, *row, note);
    free(note);
}

static bool make_rows(struct probes *probes, const struct findings *findings, struct error *error)
{
    struct placement_context context = {findings->space, findings->pid,
                                        placement_returns(probes, findings->space),
                                        findings->ahead};
    struct progress progress = {0};
    bool ok = true;
    bool any = false;
    vec_each(each, &findings->all) {
        const struct finding *finding = *each;
        progress_report(&progress, "planning probes: %zu of %zu functions",
                        (size_t)(each - findings->all.items), findings->all.count);
        struct instance instance = instance_of(&finding->match);
        struct live_row *row = live_rows_at(probes->live_rows, instance.image, instance.address);
        if (!row) {
            ok &= make_row(probes, &context, finding, &row, ok ? error : NULL);
        } else if (row->state == ROW_REMOVED || row->state == ROW_PAUSED) {
            row_set_state(row, ROW_LIVE);
            row->placed = true;
        }
        if (!row)
            continue;
        any = true;
        show(probes, row, finding);
        vec_each(rule, &finding->points)
            ok &= span_add_point(probes, *rule, row, ok ? error : NULL);
    }
    uprobes_drop_planners(probes->uprobes);
    image_cache_trim(probes->target->images);
    return ok && any;
}

bool resolve_make_rows(struct probes *probes, const struct findings *findings, struct error *error)
{
    bool ok = !findings->all.count || make_rows(probes, findings, error);
    if (findings->wrong_field.kind)
        ok = error_usage(error, "%s", findings->wrong_field.message);
    if (findings->all.count || findings->has_new_files)
        note_stack_copying(probes, findings->space);
    return ok;
}
