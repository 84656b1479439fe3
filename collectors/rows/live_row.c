#include "collectors/rows/live_row.h"

#include "base/clock.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/session/engine.h"

#include <string.h>

enum {
    MOST_NOTES = 16
};

void live_rows_finish(struct live_rows *set)
{
    vec_each(each, &set->all) {
        struct live_row *row = *each;
        vec_finish(&row->instances);
        vec_finish(&row->uses);
        vec_finish(&row->plan);
        vec_finish(&row->notes);
        vec_finish(&row->points);
        vec_finish(&row->step_names);
        vec_finish(&row->splits);
        evidence_destroy(row->evidence);
        free(row);
    }
    vec_finish(&set->all);
    vec_finish(&set->held_back);
    table_finish(&set->by_address);
    table_finish(&set->by_name);
}

void live_rows_refresh(struct live_rows *set)
{
    set->held_back.count = set->cut_count = 0;
    vec_each(row, &set->all) {
        if ((*row)->state == ROW_SAMPLED || (*row)->state == ROW_PAUSED)
            vec_push(&set->held_back, *row);
        set->cut_count += (*row)->exits == EXITS_CUT;
    }
}

struct live_row *live_rows_add(struct engine *engine, enum row_kind kind, const char *name,
                               const struct probe_rule *rule)
{
    struct maps *maps = engine->maps;
    uint32_t figures = maps_add_figures(maps, 1);
    uint32_t id = figures ? mapped_add(&maps->rows) : 0;
    if (!id)
        return NULL;
    struct live_row *row = xcalloc(1, sizeof *row);
    *row = (struct live_row){
        .id = id,
        .kind = kind,
        .name = name,
        .symbol = name,
        .module = "",
        .rule = *rule,
        .kernel = mapped_at(&maps->rows, id),
        .figures = mapped_at(&maps->figures, figures),
        .floor_ns = UNKNOWN,
        .placed = true,
    };
    row->kernel->figures = figures;
    if (!row->rule.stuck_after_ns)
        row->rule.stuck_after_ns = engine->options.selection->stuck_after_ns;
    engine->live_rows.has_stuck_limits |= row->rule.stuck_after_ns > 0;
    vec_push(&engine->live_rows.all, row);
    return row;
}

struct live_row *live_rows_get(const struct engine *engine, uint32_t id)
{
    const struct live_rows *set = &engine->live_rows;
    size_t index = set->all.count ? id - set->all.items[0]->id : 0;
    return index < set->all.count ? set->all.items[index] : NULL;
}

struct live_row *live_rows_at(const struct engine *engine, const struct image *image,
                              uint64_t address)
{
    return table_get(&engine->live_rows.by_address, hash_number((uintptr_t)image, address));
}

void live_rows_add_instance(struct engine *engine, struct live_row *row, struct instance instance)
{
    vec_push(&row->instances, instance);
    table_put(&engine->live_rows.by_address,
              hash_number((uintptr_t)instance.image, instance.address), row);
    row->source_sought = false;
}

void row_add_note(struct engine *engine, struct live_row *row, const char *note)
{
    if (!note || row->notes.count == MOST_NOTES)
        return;
    vec_each(present, &row->notes)
        if (strcmp(*present, note) == 0)
            return;
    vec_push(&row->notes, arena_strdup(engine->arena, note));
}

bool row_wants(const struct live_row *row, const struct use *use)
{
    if (!row->placed || use->uprobe->file->dormant)
        return false;
    if (row->phase == TURN_COUNTING)
        return use->kind == USE_ENTRY;
    switch (use->kind) {
    case USE_OWN_EXIT:
        return row->timed && (row->exits != EXITS_CALLERS || row->next_exits == EXITS_CUT);
    case USE_FOREIGN_EXIT:
        return row->timed && row->exits == EXITS_PLANNED;
    case USE_LEAVE:
        return row->timed && row->exits != EXITS_CUT;
    case USE_CALLER_EXIT:
        return row->callers_wanted;
    case USE_JUMP:
        return row->timed && row->next_exits == EXITS_CUT;
    default:
        return true;
    }
}

bool row_has_exits(const struct live_row *row)
{
    return row->counting || (row->placed && row->phase == TURN_DRAINING);
}

int row_field(const struct live_row *row, const char *name)
{
    for (size_t i = 0; name && i < row->rule.fields.count; i++)
        if (strcmp(row->rule.fields.items[i].name, name) == 0)
            return (int)i;
    return -1;
}

void row_clocks(const struct live_row *row, int64_t now_ns, int64_t *probed_ns, int64_t *skipped_ns)
{
    int64_t passed_ns = row->since_ns ? MAX(now_ns - row->since_ns, 0) : 0;
    bool held_back = row->state == ROW_SAMPLED || row->state == ROW_PAUSED;
    *probed_ns = row->probed_ns + (row->counting ? passed_ns : 0);
    *skipped_ns = row->skipped_ns + (!row->counting && held_back ? passed_ns : 0);
}

static void settle_clocks(struct live_row *row)
{
    int64_t now_ns = clock_monotonic_ns();
    row_clocks(row, now_ns, &row->probed_ns, &row->skipped_ns);
    row->since_ns = now_ns;
}

void row_set_state(struct live_row *row, enum row_state state)
{
    settle_clocks(row);
    row->state = state;
    row->phase = TURN_TIMING;
}

void row_set_counting(struct live_row *row, bool counting)
{
    settle_clocks(row);
    row->counting = counting;
    SHARED_STORE(row->kernel->enabled, counting);
}
