#include "collectors/managed/method_spans.h"

#include "collectors/attach/filters.h"
#include "collectors/attach/spans.h"
#include "collectors/rows/field_specs.h"

bool method_spans_check(const struct rules *rules, const struct rule *rule, struct error *error)
{
    const char *name = rule->span->settings.name;
    vec_each(other, &rules->all)
        if ((*other)->span == rule->span && (*other)->images_done.count)
            return error_usage(error,
                               "span %s: '%s' is a .NET method and '%s' is not, so they cannot be "
                               "points of one span",
                               name, rule->probe.text, (*other)->probe.text);
    return (!rule->point.fallback && !rule->span->settings.by_form) ||
           error_usage(error, "span %s: one of methods has no fallback point, and a plain split",
                       name);
}

void method_spans_add_fields(const struct point_rules *rules, struct probe_rule *settings,
                             struct arena *arena)
{
    vec_each(rule, rules) {
        const struct span_rule *span = &(*rule)->span->settings;
        if (span->key)
            fields_add_path(settings, span->key, arena);
        if ((*rule)->point.index == 0 && span->by)
            fields_add_path(settings, span->by, arena);
        if ((*rule)->point.index == 0)
            filters_add_paths(settings, span->where, arena);
    }
}

static struct agent_row *span_row(struct managed_rows *rows, const struct span *span,
                                  const struct live_row *method, struct error *error)
{
    struct agent_row *row = table_get(&rows->spans, (uintptr_t)span);
    if (row)
        return row;
    const struct span_rule *settings = &span->settings;
    struct live_row identity = {
        .kind = ROW_SPAN,
        .name = settings->name,
        .symbol = settings->name,
        .module = method->module,
        .rule = {.category = settings->category ? settings->category : "spans",
                 .stuck_after_ns = settings->stuck_after_ns ? settings->stuck_after_ns
                                                            : rows->live_rows->stuck_after_ns},
    };
    if (!(row = recordings_add_span(rows->recordings, &identity, (size_t)span->last_index, error)))
        return NULL;
    for (int index = 1; index <= span->last_index; index++)
        vec_push(&row->live.step_names, span_step_name(rows->target->arena, settings, index));
    row->silence_note = "its first point has not been reached";
    table_put(&rows->spans, (uintptr_t)span, row);
    return row;
}

/* A span has the fields of its first point, of which none is still to come. */
static bool give_fields(struct managed_rows *rows, struct agent_row *row,
                        const struct span_rule *settings, const struct live_row *first,
                        struct error *error)
{
    if (row->capture)
        return spans_same_fields(&row->live.rule, &first->rule) ||
               error_usage(error, "span %s: its first points must all have the same fields",
                           settings->name);
    struct field_spec *specs = arena_copy_vec(rows->target->arena, &first->rule.fields);
    for (size_t i = 0; i < first->rule.fields.count; i++)
        specs[i].argument = FIELD_PATH;
    row->live.rule.fields.items = specs;
    row->live.rule.fields.count = first->rule.fields.count;
    row->live.rule.by = settings->by;
    row->live.rule.where = settings->where;
    return recordings_set_span_fields(rows->recordings, row, error);
}

/* In a..b..b, the first b must not count as the second with one skipped. */
static bool is_repeat(const struct point_rules *rules, const struct rule *rule)
{
    vec_each(other, rules)
        if ((*other)->span == rule->span && (*other)->point.on_return == rule->point.on_return &&
            (*other)->point.index > 0 && (*other)->point.index < rule->point.index)
            return true;
    return false;
}

static bool check_point(const struct rule *rule, const struct live_row *method, bool is_async,
                        struct error *error)
{
    const struct span_rule *span = &rule->span->settings;
    int key = row_field(method, span->key);
    if (key >= 0 && method->rule.fields.items[key].missing)
        return error_usage(error, "span %s: it has no %s to pair by: %s", span->name, span->key,
                           method->rule.fields.items[key].missing);
    return !is_async || !rule->point.on_return || (span->key && !span->key_on_thread) ||
           error_usage(error,
                       "span %s: it is async and may return on any thread, so give --span-key",
                       span->name);
}

static uint8_t flags_of(const struct point_rules *rules, const struct rule *rule)
{
    const struct span_rule *span = &rule->span->settings;
    return (rule->point.on_return ? RECORDED_POINT_AT_RETURN : 0) |
           (rule->point.index == SPAN_CANCEL ? RECORDED_POINT_CANCELS : 0) |
           (rule->point.index == rule->span->last_index ? RECORDED_POINT_LAST : 0) |
           (span->key ? RECORDED_POINT_BY_FIELD : 0) |
           (!span->key || span->key_on_thread ? RECORDED_POINT_BY_THREAD : 0) |
           (is_repeat(rules, rule) ? RECORDED_POINT_IN_TURN : 0);
}

/* One call can end a span and begin the next, so later points act first. */
static int compare_points(const void *a, const void *b)
{
    const struct recorded_point *left = a, *right = b;
    return left->index != right->index ? COMPARE(right->index, left->index)
                                       : COMPARE(left->span, right->span);
}

bool method_spans_place(struct managed_rows *rows, const struct point_rules *rules,
                        const struct live_row *method, bool is_async, struct agent_points *points,
                        struct error *error)
{
    *points = (struct agent_points){0};
    if (rules->count > RECORDING_POINTS)
        return error_fail(error, "it is a point of more than %d spans", RECORDING_POINTS);
    vec_each(each, rules) {
        const struct rule *rule = *each;
        const struct span_rule *settings = &rule->span->settings;
        struct agent_row *span = check_point(rule, method, is_async, error)
                                     ? span_row(rows, rule->span, method, error)
                                     : NULL;
        if (!span || (rule->point.index == 0 && !give_fields(rows, span, settings, method, error)))
            return false;
        points->items[points->count++] =
            (struct recorded_point){span->index, (uint8_t)rule->point.index, flags_of(rules, rule),
                                    (uint8_t)row_field(method, settings->key)};
    }
    qsort(points->items, points->count, sizeof *points->items, compare_points);
    return true;
}

bool method_spans_enable(struct managed_rows *rows, struct source *source,
                         const struct agent_row *row, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && row->capture && i < row->capture->point_count; i++) {
        struct agent_row *span = recordings_row_at(rows->recordings, row->capture->points[i].span);
        bool was_removed = span->live.since_ns && span->live.state == ROW_REMOVED;
        if (row->capture->points[i].index == 0 && !was_removed)
            ok = recordings_enable(rows->recordings, source, span, error);
    }
    return ok;
}

bool method_spans_need(const struct managed_rows *rows, const struct agent_row *row)
{
    for (size_t i = 0; row->capture && i < row->capture->point_count; i++)
        if (recordings_row_at(rows->recordings, row->capture->points[i].span)->live.state ==
            ROW_LIVE)
            return true;
    return false;
}
