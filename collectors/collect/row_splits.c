#include "collectors/collect/row_splits.h"

#include "collectors/maps/figures.h"
#include "collectors/rows/values.h"
#include "collectors/why/objects.h"
#include "snapshot/figures.h"
#include "snapshot/heavy_values.h"
#include "snapshot/sql_shape.h"

#include <string.h>

struct split_row {
    uint32_t other_figures; /* the kernel's: it is new each time that the row is split anew */
    VEC(const struct pd_split *) in_kernel;
    struct heavy_values *values;
};

struct row_splits {
    struct live_rows *live_rows;
    struct open_calls *open_calls;
    struct table by_row;
    uint32_t splits_seen;
};

struct row_splits *row_splits_create(struct live_rows *live_rows, struct open_calls *open_calls)
{
    struct row_splits *splits = xcalloc(1, sizeof *splits);
    *splits = (struct row_splits){live_rows, .open_calls = open_calls};
    return splits;
}

static void split_row_finish(struct split_row *state)
{
    vec_finish(&state->in_kernel);
    heavy_values_destroy(state->values);
}

void row_splits_destroy(struct row_splits *splits)
{
    if (!splits)
        return;
    table_each(entry, &splits->by_row)
        split_row_finish(entry->value);
    table_finish_freeing(&splits->by_row);
    free(splits);
}

static struct split_row *state_of(struct row_splits *splits, const struct live_row *row)
{
    struct split_row *state = table_get_or_add(&splits->by_row, row->id, sizeof *state);
    if (!state->values || state->other_figures != row->kernel->other_figures) {
        split_row_finish(state);
        *state = (struct split_row){row->kernel->other_figures, .values = heavy_values_create()};
    }
    return state;
}

/* The text that stands for the value in the row's splits, or NULL. The caller frees it. */
static char *label_of(const struct live_row *row, const struct pd_split_record *record,
                      struct value *value)
{
    if (row->rule.by_form == SPLIT_BY_PATH) {
        bool is_known =
            value->kind != VALUE_UNREADABLE && record->text_bytes == sizeof(struct pd_object);
        return is_known ? object_name((const struct pd_object *)(record + 1)) : NULL;
    }
    if (value->kind != VALUE_TEXT)
        return NULL;
    if (row->rule.by_form == SPLIT_BY_SQL)
        return sql_shape(value->text);
    /* As the kernel does for the values that it keeps. */
    value->cut |= strlen(value->text) >= PD_LABEL_BYTES - 1;
    return xstrndup(value->text, PD_LABEL_BYTES - 1);
}

void row_splits_on_record(void *splits, const void *record, size_t size)
{
    struct live_rows *live_rows = ((struct row_splits *)splits)->live_rows;
    const struct pd_split_record *sent = record;
    const struct live_row *row = size >= sizeof *sent ? live_rows_get(live_rows, sent->row) : NULL;
    if (!row || !row->rule.by || sent->figures != row->kernel->other_figures ||
        size < sizeof *sent + sent->text_bytes)
        return;
    struct capture capture = {&sent->values, (const char *)(sent + 1), sent->text_bytes,
                              .pid = (pid_t)sent->pid, .start_ns = (int64_t)sent->start_ns};
    struct values_room room;
    struct fields fields = values_decode(live_rows, row, &capture, &room);
    if (row->kernel->by_field >= fields.count) {
        SHARED_ADD(row->kernel->unsent_weight, MAX(sent->total_ns, 1));
        return;
    }
    struct value value = fields.items[row->kernel->by_field].value;
    char *label = label_of(row, sent, &value);
    if (label)
        value = (struct value){VALUE_TEXT, value.cut, .text = label};
    heavy_values_add(state_of(splits, row)->values, &value,
                     sent->total_ns ? (int64_t)sent->total_ns : UNKNOWN,
                     (int64_t)(sent->total_ns - MIN(sent->child_ns, sent->total_ns)));
    free(label);
}

static void take_split(struct row_splits *splits, const struct live_row *row,
                       struct pd_split *split)
{
    struct split_row *state = state_of(splits, row);
    if (!row->rule.by || split->other_figures != state->other_figures)
        return;
    vec_each(known, &state->in_kernel)
        if (*known == split)
            return;
    values_settle_split(splits->live_rows, row, split);
    vec_push(&state->in_kernel, split);
}

void row_splits_refresh(struct row_splits *splits)
{
    struct maps *maps = splits->live_rows->maps;
    uint64_t last = SHARED_LOAD(maps->control->last_split);
    bool settled = true;
    for (uint32_t index = splits->splits_seen + 1; index <= last; index++) {
        struct pd_split *split = mapped_at(&maps->splits, index);
        if (!split)
            break;
        const struct live_row *row = live_rows_get(splits->live_rows, SHARED_LOAD(split->row));
        if (row)
            take_split(splits, row, split);
        /* One that has no row may be getting it at this moment, so we come back to it. */
        settled &= row != NULL;
        splits->splits_seen += settled;
    }
}

static struct figures figures_of(struct row_splits *splits, struct arena *arena,
                                 const struct live_row *row, uint32_t index)
{
    /* An event's count is all `calls`, which never end. */
    bool is_event = row->kind == ROW_EVENT;
    struct figures figures =
        figures_read(splits->live_rows->maps, arena, index,
                     is_event ? INT64_MAX : open_calls_count(splits->open_calls, row));
    if (is_event)
        figures.in_flight = 0;
    return figures;
}

struct splits row_splits_list(struct row_splits *splits, const struct live_row *row,
                              struct arena *arena, int64_t *error)
{
    *error = 0;
    if (!row->rule.by)
        return (struct splits){0};
    struct split_row *state = state_of(splits, row);
    struct arena *scratch = arena_create();
    struct split *exact = arena_new(scratch, struct split, state->in_kernel.count);
    for (size_t i = 0; i < state->in_kernel.count; i++) {
        exact[i].value = values_of_split(scratch, row, state->in_kernel.items[i]);
        exact[i].figures = figures_of(splits, scratch, row, state->in_kernel.items[i]->figures);
    }
    struct figures rest = figures_of(splits, scratch, row, state->other_figures);
    struct splits list = heavy_values_list(
        state->values, (struct splits){exact, .count = state->in_kernel.count}, &rest, arena);
    arena_release(scratch);
    *error = count_add(heavy_values_error(state->values),
                       (int64_t)SHARED_LOAD(row->kernel->unsent_weight));
    return list;
}
