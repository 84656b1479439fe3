#include "collectors/attach/spans.h"

#include "collectors/attach/fields.h"

#include <string.h>

static const char *point_name(struct arena *arena, const struct span_rule *settings, int index)
{
    vec_each(point, &settings->points) {
        if (point->index != index)
            continue;
        const char *name = point->probe;
        if (strncmp(name, "usdt:", strlen("usdt:")) == 0)
            name += strlen("usdt:");
        return arena_printf(arena, "%s%s", name, point->on_return ? "%return" : "");
    }
    return "";
}

const char *span_step_name(struct arena *arena, const struct span_rule *settings, int index)
{
    return arena_printf(arena, "%s..%s", point_name(arena, settings, index - 1),
                        point_name(arena, settings, index));
}

static bool create_row(struct probes *probes, struct span *span, const struct live_row *first,
                       struct error *error)
{
    const struct span_rule *settings = &span->settings;
    struct probe_rule rule = {
        .category = settings->category ? settings->category : "spans",
        .fields = first->rule.fields,
        .by = settings->by,
        .by_form = settings->by_form,
        .where = settings->where,
        .stuck_after_ns = settings->stuck_after_ns,
    };
    uint32_t first_step = maps_add_figures(probes->maps, (uint32_t)span->last_index);
    struct live_row *row =
        first_step ? live_rows_add(probes->live_rows, ROW_SPAN, settings->name, &rule) : NULL;
    if (!row)
        return error_fail(error, "no room for span %s", settings->name);
    row->module = first->module;
    row->timed = true;
    row->floor_ns = costs_floor_ns(probes->uprobes->costs, true, false);
    row->kernel->first_step = first_step;
    for (int index = 1; index <= span->last_index; index++)
        vec_push(&row->step_names, span_step_name(probes->target->arena, settings, index));
    span->row = row;
    return fields_configure(probes, row, error);
}

bool spans_same_fields(const struct probe_rule *a, const struct probe_rule *b)
{
    bool same = a->fields.count == b->fields.count;
    for (size_t i = 0; same && i < a->fields.count; i++) {
        const struct field_spec *left = &a->fields.items[i];
        const struct field_spec *right = &b->fields.items[i];
        same = left->kind == right->kind && left->size == right->size &&
               strcmp(left->name, right->name) == 0;
    }
    return same;
}

static bool check_point(const struct rule *rule, const struct live_row *point_row,
                        struct error *error)
{
    const struct span *span = rule->span;
    const char *key = span->settings.key;
    if (rule->point.on_return && !point_row->timed)
        return error_usage(error, "span %s: the return of %s cannot be seen%s", span->settings.name,
                           point_row->name, point_row->kind == ROW_EVENT ? ": it is an event" : "");
    if (key && row_field(point_row, key) < 0)
        return error_usage(error, "span %s: %s has no field '%s' to pair by: name it with --fields",
                           span->settings.name, point_row->name, key);
    if (rule->point.index == 0 && point_row->rule.fields.count &&
        !spans_same_fields(&span->row->rule, &point_row->rule))
        return error_usage(error, "span %s: its first points must all have the same fields",
                           span->settings.name);
    return true;
}

static bool is_later_point(const struct pd_action *point, __u32 row)
{
    return point->row == row && point->point && !(point->flags & PD_CANCEL);
}

/* In a..b..b, the first b must not count as the second with one skipped. */
static void mark_repeats(struct mapped_array *actions, __u32 list, __u32 row)
{
    struct pd_action *later = NULL;
    for (struct pd_action *point; list; list = point->next) {
        point = mapped_at(actions, list);
        if (!is_later_point(point, row))
            continue;
        if (later)
            later->point_flags |= PD_POINT_IN_TURN;
        later = point;
    }
}

/* One hit can end a span and begin the next, so later points act first. */
static bool link_point(struct probes *probes, __u32 *list, const struct pd_action *point)
{
    struct mapped_array *actions = &probes->maps->actions;
    __u32 *place = list;
    size_t count = 0;
    for (__u32 index = *list; index; count++) {
        struct pd_action *present = mapped_at(actions, index);
        if (present->row == point->row && present->point == point->point)
            return true;
        if (present->point > point->point)
            place = &present->next;
        index = present->next;
    }
    uint32_t index = count < PD_MAX_POINTS ? mapped_add(actions) : 0;
    if (!index)
        return false;
    struct pd_action *added = mapped_at(actions, index);
    *added = *point;
    added->next = *place;
    SHARED_STORE(*place, index);
    mark_repeats(actions, *list, point->row);
    return true;
}

static bool hang_point(struct probes *probes, const struct rule *rule, struct live_row *point_row,
                       struct error *error)
{
    if (!check_point(rule, point_row, error))
        return false;
    const struct span *span = rule->span;
    int index = rule->point.index;
    struct pd_action point = {
        .row = span->row->id,
        .kind = PD_ACTION_POINT,
        .flags = (index == SPAN_CANCEL ? PD_CANCEL : 0) |
                 (index == span->last_index ? PD_LAST_POINT : 0) |
                 (span->settings.key && !span->settings.key_on_thread ? PD_KEYED : 0),
        .point_flags = (span->settings.key ? PD_POINT_HAS_KEY : 0) |
                       (rule->point.fallback ? PD_POINT_FALLBACK : 0),
        .point = (uint8_t)index,
        .key_field = (uint8_t)row_field(point_row, span->settings.key),
    };
    struct pd_row *kernel = point_row->kernel;
    if (!link_point(probes, rule->point.on_return ? &kernel->exit_points : &kernel->entry_points,
                    &point))
        return error_fail(error, "span %s: %s is already a point of %d spans", span->settings.name,
                          point_row->name, PD_MAX_POINTS);
    vec_push(&span->row->points, point_row);
    /* A point that only serves the span has no row to show its notes. */
    vec_each(note, &point_row->notes) {
        if (!rule->point.on_return && point_row->exits_note &&
            strcmp(*note, point_row->exits_note) == 0)
            continue;
        char *text = xprintf("%s: %s", point_row->name, *note);
        row_add_note(probes->live_rows, span->row, text);
        free(text);
    }
    return true;
}

bool span_add_point(struct probes *probes, const struct rule *rule, struct live_row *point_row,
                    struct error *error)
{
    struct span *span = rule->span;
    vec_push(&span->waiting, (struct found_point){rule, point_row});
    if (!span->row && rule->point.index != 0)
        return true;
    bool ok = span->row || create_row(probes, span, point_row, error);
    vec_each(found, &span->waiting)
        ok = ok && hang_point(probes, found->rule, found->row, error);
    span->waiting.count = 0;
    return ok;
}

bool spans_depend_on(const struct probes *probes, const struct live_row *point_row)
{
    vec_each(span, &probes->rules->spans) {
        const struct live_row *row = (*span)->row;
        if (!row || row->state == ROW_REMOVED)
            continue;
        vec_each(point, &row->points)
            if (*point == point_row)
                return true;
    }
    return false;
}

void spans_follow_points(struct probes *probes)
{
    vec_each(span, &probes->rules->spans) {
        struct live_row *row = (*span)->row;
        if (!row || row->state == ROW_REMOVED)
            continue;
        enum row_state state = ROW_LIVE;
        row->placed = true;
        vec_each(point, &row->points) {
            state = MAX(state, (*point)->state);
            row->placed &= (*point)->placed;
        }
        if (state != row->state)
            row_set_state(row, state);
    }
}
