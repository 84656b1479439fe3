#include "cli/rules/present.h"

#include "cli/rules/syntax.h"

#include <inttypes.h>
#include <string.h>

/* A function or an event of the snapshot. */
struct item {
    const struct row *row;
    const struct event *event;
    const struct probe_rule *edited; /* or NULL */
    bool removed, covered;
};

struct items VEC_OF(struct item);

static bool names_item(const struct probe *probe, const struct item *item)
{
    if (item->row)
        return probe_names_row(probe, item->row);
    return (probe->kind == PROBE_LINE ||
            probe->kind == (item->event->task ? PROBE_SOURCE_EVENT : PROBE_EVENT)) &&
           probe_names(probe, item->event->name, item->event->module);
}

/* By name where there is one, since that outlasts a rebuild. */
static const char *item_probe(const struct item *item, struct arena *arena)
{
    const struct row *row = item->row;
    if (!row && probe_is_line(item->event->name))
        return item->event->name;
    if (!row)
        return arena_printf(arena, "%s:%s", item->event->task ? "event" : "usdt",
                            item->event->name);
    if (!*row->symbol || strncmp(row->name, "0x", 2) == 0)
        return arena_printf(arena, "%s:0x%" PRIx64, row->module, row->address);
    return arena_printf(arena, "%s:%s", row->module, syntax_escape(arena, row->name, "*?"));
}

static void keep_rule(struct selection *selection, const struct probe_rule *rule,
                      struct items *items)
{
    struct probe probe;
    if (rule->implied || !probe_parse(&probe, rule->probe, NULL)) {
        vec_push(&selection->probes, *rule);
        return;
    }
    VEC(struct item *) named = {0};
    bool by_rows = false;
    vec_each(item, items) {
        if (!names_item(&probe, item))
            continue;
        vec_push(&named, item);
        item->covered = true;
        by_rows |= item->removed || item->edited || probe.kind == PROBE_ADDRESS;
    }
    if (!by_rows)
        vec_push(&selection->probes, *rule);
    for (size_t i = 0; by_rows && i < named.count; i++) {
        struct probe_rule single = *rule;
        single.probe = item_probe(named.items[i], selection->arena);
        if (!named.items[i]->removed && !named.items[i]->edited)
            vec_push(&selection->probes, single);
    }
    vec_finish(&named);
    probe_finish(&probe);
}

static bool is_removed_span(const struct snapshot *snapshot, const char *name)
{
    vec_each(row, &snapshot->spans)
        if (strcmp(row->name, name) == 0 && row->state == ROW_REMOVED)
            return true;
    return false;
}

static const struct probe_rule *edited_rule(const struct edited_rows *edited, uint32_t id)
{
    vec_each(row, edited)
        if (row->id == id)
            return &row->rule;
    return NULL;
}

static void add_item(struct selection *selection, const struct item *item)
{
    struct probe_rule rule = item->edited ? *item->edited : (struct probe_rule){0};
    rule.probe = item_probe(item, selection->arena);
    vec_push(&selection->probes, rule);
}

/* The fields of a span are those of its first points. */
static void add_span(struct selection *selection, struct span_rule span,
                     const struct snapshot *snapshot, const struct edited_rows *edited)
{
    vec_each(row, &snapshot->spans) {
        const struct probe_rule *rule = edited_rule(edited, row->id);
        if (!rule || strcmp(row->name, span.name) != 0)
            continue;
        span.by = rule->by;
        span.by_form = rule->by_form;
        span.where = rule->where;
        struct probe_rule fields = {.optional = true, .implied = true, .fields = rule->fields};
        vec_each(point, &span.points) {
            fields.probe = point->probe;
            if (point->index == 0)
                vec_push(&selection->probes, fields);
        }
    }
    vec_push(&selection->spans, span);
}

void profile_init_present(struct profile *present, const struct profile *asked,
                          const struct snapshot *snapshot, const struct edited_rows *edited)
{
    profile_init(present);
    struct selection *selection = &present->selection;
    arena_keep(selection->arena, asked->selection.arena);
    selection->stuck_after_ns = asked->selection.stuck_after_ns;
    present->tuning = asked->tuning;

    struct items items = {0};
    vec_each(row, &snapshot->functions)
        vec_push(&items, (struct item){.row = row,
                                       .edited = edited_rule(edited, row->id),
                                       .removed = row->state == ROW_REMOVED});
    vec_each(event, &snapshot->events)
        vec_push(&items, (struct item){.event = event,
                                       .edited = edited_rule(edited, event->id),
                                       .removed = event->state == ROW_REMOVED});
    vec_each(rule, &asked->selection.probes)
        keep_rule(selection, rule, &items);
    vec_each(span, &asked->selection.spans)
        if (!is_removed_span(snapshot, span->name))
            add_span(selection, *span, snapshot, edited);
    /* Last, since a span's point may have been given more fields than the span. */
    vec_each(item, &items)
        if ((!item->covered || item->edited) && !item->removed)
            add_item(selection, item);
    vec_finish(&items);

    vec_each(limit, &asked->limits)
        if (!limit->subject || !is_removed_span(snapshot, limit->subject))
            vec_push(&present->limits, *limit);
}
