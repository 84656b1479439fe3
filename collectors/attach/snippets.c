#include "collectors/attach/snippets.h"

#include "collectors/attach/fields.h"
#include "collectors/plan/snippet_notes.h"
#include "collectors/rows/copies.h"
#include "collectors/symbols/inlining.h"

enum {
    KEYS = 0x7fff, /* for timed calls, and as many again for the others */
};

/* The snippets of one host, being turned into actions. */
struct group {
    struct probes *probes;
    const struct placement_context *context;
    struct live_row *row;
    struct image *image;
    struct snippet_request request;
    struct snippet_plan plan;
    struct pd_action entry; /* what its timed entries have in common */
};

void snippets_adopt(struct probes *probes, struct live_row *row, const struct match *match)
{
    if (match->copies_failure)
        row->count_accuracy = accuracy_worst(row->count_accuracy, ACCURACY_AT_LEAST);
    if (!match->snippets)
        return;
    vec_push(&row->snippets,
             (struct row_snippets){match->image, match->snippets, match->is_inlined_only});
    if (!match->is_inlined_only)
        return;
    live_rows_add_instance(probes->live_rows, row,
                           (struct instance){match->image, match_identity(match)});
    row->instances.items[row->instances.count - 1].address = match->address;
    row->file = arena_strdup(probes->target->arena, match->snippets->file);
    row->line = match->snippets->line;
    row->source_sought = true;
}

static const struct row_snippets *snippets_in(const struct live_row *row, const struct image *image)
{
    vec_each(own, &row->snippets)
        if (own->image == image)
            return own;
    return NULL;
}

bool snippets_stand_alone(const struct live_row *row, const struct image *image)
{
    const struct row_snippets *own = snippets_in(row, image);
    return own && own->stand_alone;
}

static void limit(struct group *group, size_t index, enum snippet_verdict verdict)
{
    struct snippet_outcome *outcome = &group->plan.outcomes[index];
    outcome->verdict = MIN(outcome->verdict, verdict);
}

static struct pd_action action_at(const struct group *group, const struct site *site,
                                  enum pd_action_kind kind)
{
    return (struct pd_action){
        .frame_offset = site->frame_offset,
        .kind = (uint8_t)kind,
        .condition = site->condition,
        .flags = group->plan.on_fiber ? PD_FIBER : 0,
        .point = group->request.snippets->depth,
        .copy = group->entry.copy,
    };
}

static bool add_use(struct group *group, const struct site *site, const struct pd_action *action,
                    enum use_kind kind)
{
    struct uprobes *uprobes = group->probes->uprobes;
    struct uprobe *uprobe = uprobe_get(uprobes, group->image, site->address, false, site->emulated);
    struct pd_action *added = uprobe ? uprobe_add_action(uprobes, uprobe, action) : NULL;
    if (!added)
        return false;
    vec_push(&group->row->uses, (struct use){uprobe, added, kind});
    if (group->row->plan.count < MOST_SHOWN_SITES)
        vec_push(&group->row->plan, (struct probe_site){site->address, site_role_name(site->role),
                                                        site->instruction, site->reason});
    return true;
}

static bool add_exit(struct group *group, const struct snippet_site *exit)
{
    if (exit->site.role == SITE_LEAVE)
        return placement_follow_tail(group->probes, group->context, group->row,
                                     (struct instance){group->image, exit->tail}, &exit->site,
                                     &group->entry);
    struct pd_action action = action_at(group, &exit->site,
                                        exit->abandons   ? PD_ACTION_ABANDON
                                        : exit->is_early ? PD_ACTION_RETURNED
                                                         : PD_ACTION_EXIT);
    action.body = group->entry.body;
    action.flags |= PD_NO_RESULT;
    return add_use(group, &exit->site, &action, USE_OWN_EXIT);
}

static bool has_laps(const struct group *group, uint32_t snippet)
{
    vec_each(site, &group->plan.sites)
        if (site->site.role == SITE_LAP && site->snippet == snippet)
            return true;
    return false;
}

static void add_entry(struct group *group, const struct snippet_site *entry)
{
    struct live_row *row = group->row;
    const struct snippet *snippet = &group->request.snippets[entry->snippet];
    bool is_line = group->request.is_line, is_lap = entry->site.role == SITE_LAP;
    bool is_timed = group->plan.outcomes[entry->snippet].verdict == SNIPPET_TIMED;
    struct pd_action action = action_at(group, &entry->site,
                                        is_lap    ? PD_ACTION_LAP
                                        : is_line ? PD_ACTION_EVENT
                                                  : PD_ACTION_ENTRY);
    uint32_t body = 0;
    copy_get(group->probes->live_rows, group->image, snippet, &body);
    action.point = snippet->depth;
    if (!is_timed)
        action.copy = (uint16_t)(KEYS + 1 + body % KEYS);
    if (!is_lap) {
        action.row = row->id;
        action.body = is_line ? 0 : body;
        action.reach = group->entry.reach;
        action.flags |= (is_timed || is_line ? 0 : PD_UNTIMED) |
                        (has_laps(group, entry->snippet) ? PD_MARKED : 0);
        action.layout = fields_inlined_layout(group->probes, row,
                                              (struct instance){group->image, entry->site.address},
                                              snippet, entry->arrival);
    }
    if (!add_use(group, &entry->site, &action, USE_ENTRY))
        limit(group, entry->snippet, SNIPPET_LOST);
    row->timed |= is_timed;
    if (is_timed && !is_lap)
        row->floor_ns = MAX(row->floor_ns, costs_floor_ns(group->probes->uprobes->costs,
                                                          entry->site.emulated, false));
}

static void register_copies(struct group *group)
{
    struct live_rows *live_rows = group->probes->live_rows;
    const struct range *region = arena_copy_vec(live_rows->target->arena, &group->plan.region);
    for (size_t i = 0; i < group->request.count; i++) {
        uint32_t body = 0;
        struct live_copy *copy =
            copy_get(live_rows, group->image, &group->request.snippets[i], &body);
        if (!i)
            group->entry = (struct pd_action){.body = body, .copy = (uint16_t)(1 + body % KEYS)};
        copy->key = group->entry.copy;
        copy->group_body = group->entry.body;
        copy->region = region;
        copy->region_count = group->plan.region.count;
    }
}

static void place_group(struct group *group, struct snippet_tally *tally)
{
    struct snippet_plan plan;
    plan_snippets(uprobes_planner(group->probes->uprobes, group->image), &group->request, &plan);
    group->plan = plan;
    register_copies(group);
    bool has_exits = true;
    vec_each(site, &group->plan.sites)
        if (site->site.role == SITE_EXIT || site->site.role == SITE_LEAVE)
            has_exits = has_exits && add_exit(group, site);
    for (size_t i = 0; !has_exits && i < group->request.count; i++)
        limit(group, i, SNIPPET_UNTIMED);
    /* A call with a reach is abandoned as soon as an exception leaves it. */
    group->entry.reach |= group->plan.shares_exits;
    group->row->shares_exits |= group->entry.reach != 0;
    group->row->on_fiber |= group->plan.on_fiber;
    vec_each(site, &group->plan.sites)
        if (site->site.role == SITE_ENTRY || site->site.role == SITE_LAP)
            add_entry(group, site);
    for (size_t i = 0; i < group->request.count; i++)
        snippet_tally_add(tally, group->plan.outcomes[i]);
    snippet_plan_finish(&group->plan);
}

static void add_notes(struct probes *probes, struct live_row *row, const struct row_snippets *own,
                      const struct snippet_tally *tally)
{
    struct note_list notes = {0};
    if (!own->snippets->is_line && tally->present) {
        char *where = inlining_describe(own->image, own->snippets);
        vec_push(
            &notes,
            xprintf("%s %s, where calls are counted unless the compiler has optimised them away",
                    own->stand_alone ? "it is only" : "it is also", where));
        free(where);
    }
    if (!tally->present && own->stand_alone) {
        vec_push(&notes, xstrdup("the compiler has left none of its code"));
        row->count_accuracy = accuracy_worst(row->count_accuracy, ACCURACY_AT_LEAST);
    }
    snippet_tally_notes(tally, own->snippets->is_line, &notes);
    vec_each(note, &notes) {
        row_add_note(probes->live_rows, row, *note);
        free(*note);
    }
    vec_finish(&notes);
    row->count_accuracy = accuracy_worst(row->count_accuracy, snippet_tally_accuracy(tally));
    row->has_untimed_copies |= tally->by_verdict[SNIPPET_TIMED] < tally->present;
}

void snippets_place(struct probes *probes, const struct placement_context *context,
                    struct live_row *row, struct image *image)
{
    const struct row_snippets *own = snippets_in(row, image);
    /* The steps of a coroutine are no calls, wherever they are. */
    if (!own || row->coroutine)
        return;
    struct snippets *snippets = own->snippets;
    if (!snippets->is_line)
        inlining_load(image, snippets);
    if (own->stand_alone)
        row->plan.count = 0;
    struct snippet_tally tally = {.has_lost_calls = snippets->has_lost_calls};
    for (size_t first = 0, count = 0; first < snippets->count; first += count) {
        count = snippets_group_size(snippets, first);
        struct group group = {
            probes, context, row, image,
            .request = {&snippets->items[first], count, snippets->is_line,
                        .count_only = context->returns == RETURNS_NONE,
                        .plain = probes->options.plain_plans || row->rule.fields.count}};
        place_group(&group, &tally);
    }
    add_notes(probes, row, own, &tally);
}
