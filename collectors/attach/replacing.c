#include "collectors/attach/replacing.h"

#include "collectors/attach/linking.h"
#include "collectors/attach/placement.h"
#include "collectors/attach/rules.h"
#include "collectors/attach/snippets.h"
#include "collectors/rows/field_specs.h"
#include "collectors/symbols/usdt.h"

#include <string.h>

/* A process that has the file if there is one, and else any. */
static struct placement_context context_for(struct probes *probes, const struct live_row *row,
                                            const struct image *image)
{
    struct placement_context context = {.returns = probes->options.returns};
    vec_each(process, &probes->target->processes.all) {
        if ((*process)->space && (!context.space || space_module_of((*process)->space, image))) {
            context.space = (*process)->space;
            context.pid = (*process)->pid;
        }
    }
    /* Calls that are open could not end if the trampoline took the place of their exits. */
    if (context.returns != RETURNS_NONE)
        context.returns =
            row->trampoline ? placement_returns(probes, context.space) : RETURNS_SITES;
    return context;
}

static void place_event(struct probes *probes, struct live_row *row, struct instance instance)
{
    size_t count = 0;
    const struct usdt_site *first = image_usdt_sites(instance.image, &count);
    const struct usdt_site *end = first + count;
    while (first < end && first->address != instance.address)
        first++;
    struct match match = {.image = instance.image, .sites = first};
    for (const struct usdt_site *site = first; site < end && strcmp(site->name, first->name) == 0 &&
                                               strcmp(site->provider, first->provider) == 0;
         site++)
        match.site_count++;
    if (match.site_count)
        placement_add_event(probes, row, &match);
}

static void place_function(struct probes *probes, struct live_row *row, struct instance instance)
{
    struct placement_context context = context_for(probes, row, instance.image);
    struct plan plan = {.kind = PLAN_REFUSED};
    if (!snippets_stand_alone(row, instance.image))
        placement_plan(probes, &context, instance, &row->rule, &plan);
    if (plan.kind != PLAN_REFUSED)
        placement_add_function(probes, &context, row, instance, &plan);
    plan_finish(&plan);
    snippets_place(probes, &context, row, instance.image);
}

struct replacement replacing_begin(struct probes *probes, struct live_row *row,
                                   const struct probe_rule *rule)
{
    const struct live_row before = *row;
    bool adds_result = fields_need_result(rule) && !fields_need_result(&row->rule);
    probes->rules->result_was_added |= adds_result;
    row->plan.count = 0;
    row->id = 0; /* which is never enabled */
    row->rule = *rule;
    row->instances = (__typeof__(row->instances)){0};
    vec_each(instance, &before.instances)
        (row->kind == ROW_EVENT && !row->snippets.count ? place_event : place_function)(probes, row,
                                                                                        *instance);
    vec_finish(&row->instances);
    row->instances = before.instances;
    row->rule = before.rule;
    row->id = before.id;
    linking_apply_or_note(probes);
    return (struct replacement){row, before.uses.count, adds_result};
}

static bool opens(const struct use *use)
{
    return use->action->kind == PD_ACTION_ENTRY || use->action->kind == PD_ACTION_EVENT;
}

/* The kernel may be at the action, so it still leads on to the rest of the list. */
static void unlink_action(struct maps *maps, const struct use *use)
{
    for (__u32 *place = &use->uprobe->kernel->first_action; *place;) {
        struct pd_action *action = mapped_at(&maps->actions, *place);
        if (action == use->action)
            SHARED_STORE(*place, action->next);
        else
            place = &action->next;
    }
}

static struct use *twin_of(const struct use *old, struct use *first, const struct use *end)
{
    for (struct use *use = first; use < end; use++) {
        struct pd_action alike = *use->action;
        alike.next = old->action->next;
        alike.row = old->action->row;
        alike.layout = old->action->layout;
        if (use->uprobe == old->uprobe && memcmp(&alike, old->action, sizeof alike) == 0)
            return use;
    }
    return NULL;
}

static void retire(struct maps *maps, const struct use *old, struct use *twin, bool adds_result)
{
    if (opens(old) && twin) {
        /* One store changes it, so that not even a hit at this moment is missed. */
        SHARED_STORE(old->action->layout, twin->action->layout);
        unlink_action(maps, twin);
        twin->action = old->action;
    } else if (opens(old)) {
        unlink_action(maps, old);
    } else if (adds_result && !twin && old->action->kind == PD_ACTION_EXIT) {
        /* It comes before the result is known, and stays for as long as another row wants it. */
        old->action->flags |= PD_NO_RESULT;
    }
}

void replacing_switch(struct probes *probes, struct replacement replacement)
{
    struct live_row *row = replacement.row;
    struct use *first_new = row->uses.items + replacement.old_count;
    const struct use *end = row->uses.items + row->uses.count;
    size_t kept = 0;
    for (const struct use *old = row->uses.items; old < first_new; old++) {
        if (old->kind == USE_CALLER_EXIT || old->kind == USE_JUMP)
            row->uses.items[kept++] = *old;
        else
            retire(probes->maps, old, twin_of(old, first_new, end), replacement.adds_result);
    }
    for (const struct use *use = first_new; use < end; use++) {
        if (opens(use))
            SHARED_STORE(use->action->row, row->id);
        row->uses.items[kept++] = *use;
    }
    row->uses.count = kept;
}
