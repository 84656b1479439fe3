#include "collectors/attach/editing.h"

#include "base/clock.h"
#include "base/units.h"
#include "collectors/attach/fields.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/parameter_lists.h"
#include "collectors/attach/replacing.h"
#include "collectors/attach/rules.h"
#include "collectors/attach/spans.h"
#include "collectors/attach/splitting.h"

#include <string.h>

/* A row with its next rule, and what that would set in the kernel. */
struct draft {
    struct live_row *row;
    struct probe_rule rule;
    struct pd_row kernel;
};

static bool same_name(const char *a, const char *b)
{
    return a && b ? filter_same_field(a, b) : a == b;
}

static bool drop_field(struct probe_rule *rule, const char *name, struct arena *arena,
                       struct error *error)
{
    for (size_t i = 0; rule->where && i < rule->where->tests.count; i++)
        if (same_name(rule->where->tests.items[i].field, name))
            return error_fail(error, "the filter needs %s: change that first", name);
    rule->by = same_name(rule->by, name) ? NULL : rule->by;
    rule->measure = same_name(rule->measure, name) ? NULL : rule->measure;
    struct field_spec *kept = arena_copy_vec(arena, &rule->fields);
    size_t count = 0;
    vec_each(spec, &rule->fields)
        if (!same_name(spec->name, name))
            kept[count++] = *spec;
    rule->fields.items = kept;
    rule->fields.count = count;
    return true;
}

bool editing_change_rule(struct probe_rule *rule, const struct row_edit *edit, struct arena *arena,
                         struct error *error)
{
    if (edit->kind == EDIT_DROP)
        return drop_field(rule, edit->text, arena, error);
    if (edit->kind == EDIT_FILTER) {
        rule->where = *edit->text ? filter_parse(edit->text, arena, error) : NULL;
        for (size_t i = 0; rule->where && i < rule->where->tests.count; i++)
            parameters_add_field(rule, rule->where->tests.items[i].field, arena);
        return rule->where || !*edit->text;
    }
    if (*edit->text)
        parameters_add_field(rule, edit->text, arena);
    if (edit->kind != EDIT_SPLIT)
        return true;
    rule->by = NULL;
    rule->by_form = edit->form;
    vec_each(spec, &rule->fields)
        if (same_name(spec->name, edit->text))
            rule->by = spec->name;
    return true;
}

static bool change_rule(struct probes *probes, struct draft *draft, const struct row_edit *edit,
                        struct error *error)
{
    if (edit->kind == EDIT_DROP &&
        (draft->row->kind == ROW_SPAN || spans_depend_on(probes, draft->row)))
        return error_fail(error, "the fields of a span and of its points cannot be dropped");
    if (!editing_change_rule(&draft->rule, edit, probes->target->arena, error))
        return false;
    if (edit->kind == EDIT_SPLIT && draft->rule.by)
        rules_add_compared(probes->rules, draft->rule.by);
    return true;
}

static bool check(struct probes *probes, struct draft *draft, struct error *error)
{
    struct live_row trial = *draft->row;
    trial.kernel = &draft->kernel;
    trial.rule = draft->rule;
    if (trial.rule.fields.count > SELECTION_MAX_FIELDS)
        return error_fail(error, "a row has at most %d fields: press Space on one to drop it",
                          SELECTION_MAX_FIELDS);
    bool ok = fields_configure(probes, &trial, error);
    draft->row->notes = trial.notes;
    draft->rule = trial.rule;
    return ok;
}

static void note_change(struct probes *probes, struct live_row *row, const char *what)
{
    if (!SHARED_LOAD(row->figures->calls))
        return;
    int64_t elapsed_ns = clock_monotonic_ns() - probes->target->started_ns;
    char *note = xprintf("%s %s after attach", what, units_duration(elapsed_ns, true).text);
    row_replace_note(probes->live_rows, row, what, note);
    free(note);
}

/* Whether what was captured for the one rule still reads the same for the next. */
static bool keeps_places(const struct probe_rule *old, const struct probe_rule *next)
{
    bool keeps = next->fields.count >= old->fields.count;
    for (size_t i = 0; keeps && i < old->fields.count; i++)
        keeps = old->fields.items[i].size == next->fields.items[i].size;
    return keeps;
}

/* What the kernel needs before it can read the new fields. */
static void prepare(const struct draft *draft)
{
    struct pd_row *kernel = draft->row->kernel;
    kernel->text_bytes = MAX(kernel->text_bytes, draft->kernel.text_bytes);
    kernel->flags |= draft->kernel.flags & PD_ROW_RESULT;
}

static void commit(struct probes *probes, const struct draft *draft)
{
    struct live_row *row = draft->row;
    struct pd_row *kernel = row->kernel;
    const struct probe_rule old = row->rule;
    row->rule = draft->rule;
    row->is_edited = true;
    kernel->filter = draft->kernel.filter;
    kernel->by_field = draft->kernel.by_field;
    kernel->measured_field = draft->kernel.measured_field;
    if (!same_name(old.measure, row->rule.measure)) {
        kernel->distribution = draft->kernel.distribution;
        kernel->flags &= ~(uint32_t)PD_ROW_MEASURED;
        kernel->flags |= draft->kernel.flags & PD_ROW_MEASURED;
    }
    if (!keeps_places(&old, &row->rule))
        row->fields_since_ns = clock_monotonic_ns() + NS_PER_MS;
    if (!same_name(old.by, row->rule.by) || old.by_form != row->rule.by_form) {
        splitting_start(probes->maps, row);
        note_change(probes, row, "it is split by this field only from");
    }
    if (old.where != row->rule.where)
        note_change(probes, row,
                    "its totals also hold the calls from before its filter changed at");
}

static void replace(struct probes *probes, const struct draft *draft)
{
    prepare(draft);
    replacing_switch(probes, replacing_begin(probes, draft->row, &draft->rule));
    commit(probes, draft);
}

static bool bind_and_check(struct probes *probes, struct draft *draft, struct error *error)
{
    const struct live_row *row = draft->row;
    if (!parameters_exist(row))
        return error_fail(error, "%s has no fields", row->name);
    if (row->kind == ROW_FUNCTION || row->snippets.count)
        parameters_bind(probes, row, &draft->rule);
    /* Only a new field can be a mistake: a glob may have left this row one that is always null. */
    for (size_t i = row->rule.fields.count; i < draft->rule.fields.count; i++) {
        const struct field_spec *spec = &draft->rule.fields.items[i];
        if (spec->missing || !spec->kind)
            return error_fail(error, "cannot capture '%s' of %.200s: %s", spec->name, row->name,
                              spec->missing ? spec->missing : "press f for its arguments");
    }
    return check(probes, draft, error);
}

static bool is_first_point(struct maps *maps, const struct live_row *span,
                           const struct live_row *row)
{
    const uint32_t lists[] = {row->kernel->entry_points, row->kernel->exit_points};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct pd_action *point = NULL;
        for (uint32_t index = lists[i]; index; index = point->next) {
            point = mapped_at(&maps->actions, index);
            if (point->row == span->id && !point->point)
                return true;
        }
    }
    return false;
}

/* A span carries the fields of its first points, so it is those that capture more. */
static bool edit_span(struct probes *probes, struct draft *span, struct error *error)
{
    VEC(struct draft) drafts = {0};
    struct table seen = {0};
    bool ok = true;
    vec_each(point, &span->row->points) {
        if (!is_first_point(probes->maps, span->row, *point) || table_get(&seen, (*point)->id))
            continue;
        table_put(&seen, (*point)->id, *point);
        struct draft draft = {*point, .rule = (*point)->rule};
        vec_each(spec, &span->rule.fields)
            parameters_add_field(&draft.rule, spec->name, probes->target->arena);
        ok = ok && bind_and_check(probes, &draft, error);
        if (ok && drafts.count && !spans_same_fields(&drafts.items[0].rule, &draft.rule))
            ok = error_fail(error, "the first points of %s would have different fields",
                            span->row->name);
        vec_push(&drafts, draft);
    }
    if (drafts.count)
        span->rule.fields = drafts.items[0].rule.fields;
    ok = ok && check(probes, span, error);
    for (size_t i = 0; ok && i < drafts.count; i++)
        replace(probes, &drafts.items[i]);
    if (ok)
        commit(probes, span);
    table_finish(&seen);
    vec_finish(&drafts);
    return ok;
}

bool editing_apply(struct probes *probes, const struct row_edit *edit, struct error *error)
{
    struct live_row *row = live_rows_get(probes->live_rows, edit->row_id);
    if (!row || (!row->instances.count && row->kind != ROW_SPAN))
        return error_fail(error, "this row's fields, split and filter can be chosen only at the "
                                 "start, with --fields, --by and --where");
    if (!probes->target->processes.all.count)
        return error_fail(error, "the target has exited, so nothing more can be captured");
    struct draft draft = {row, .rule = row->rule};
    if (!change_rule(probes, &draft, edit, error) ||
        !(row->kind == ROW_SPAN ? edit_span : bind_and_check)(probes, &draft, error))
        return false;
    if (row->kind != ROW_SPAN)
        replace(probes, &draft);
    uprobes_drop_planners(probes->uprobes);
    return linking_apply(probes, error);
}

const struct parameter_listing *editing_list(struct probes *probes, uint32_t row_id,
                                             const char *path)
{
    const struct live_row *row = live_rows_get(probes->live_rows, row_id);
    for (size_t i = 0; row && i < row->points.count; i++)
        if (is_first_point(probes->maps, row, row->points.items[i]))
            return parameters_of_row(row_id, row->points.items[i], path);
    return parameters_of_row(row_id, row, path);
}

struct rehearsal {
    struct probes *probes;
    uint32_t row_id;
    const char *path;
};

static void list_in_vain(void *context)
{
    const struct rehearsal *rehearsal = context;
    arena_release(editing_list(rehearsal->probes, rehearsal->row_id, rehearsal->path)->arena);
}

bool editing_rehearse(struct probes *probes, uint32_t row_id, const char *path)
{
    return image_cache_rehearse(probes->target->images, list_in_vain,
                                &(struct rehearsal){probes, row_id, path});
}

struct edited_row editing_saved_rule(const struct live_rows *live_rows, const struct live_row *row)
{
    struct probe_rule rule = row->rule;
    if (rule.category && strcmp(rule.category, row->module) == 0)
        rule.category = NULL;
    if (rule.stuck_after_ns == live_rows->stuck_after_ns)
        rule.stuck_after_ns = 0;
    return (struct edited_row){row->id, rule};
}

struct edited_rows editing_rules(const struct probes *probes)
{
    struct edited_rows edited = {0};
    vec_each(row, &probes->live_rows->all)
        if ((*row)->is_edited)
            vec_push(&edited, editing_saved_rule(probes->live_rows, *row));
    return edited;
}
