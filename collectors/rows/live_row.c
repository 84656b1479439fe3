#include "collectors/rows/live_row.h"

#include "base/clock.h"

#include <string.h>

enum {
    MOST_NOTES = 16
};

struct live_rows *live_rows_create(struct target *target, int64_t stuck_after_ns)
{
    struct live_rows *set = xcalloc(1, sizeof *set);
    *set = (struct live_rows){
        .target = target, .maps = target->maps, .stuck_after_ns = stuck_after_ns};
    return set;
}

void live_rows_destroy(struct live_rows *set)
{
    vec_each(each, &set->all) {
        struct live_row *row = *each;
        vec_finish(&row->instances);
        vec_finish(&row->snippets);
        vec_finish(&row->uses);
        vec_finish(&row->plan);
        vec_finish(&row->notes);
        vec_finish(&row->points);
        vec_finish(&row->step_names);
        free(row);
    }
    vec_finish(&set->all);
    vec_finish(&set->held_back);
    table_finish(&set->by_address);
    table_finish(&set->by_name);
    table_finish(&set->bodies);
    free(set);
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

struct live_row *live_rows_add(struct live_rows *live_rows, enum row_kind kind, const char *name,
                               const struct probe_rule *rule)
{
    struct maps *maps = live_rows->maps;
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
        row->rule.stuck_after_ns = live_rows->stuck_after_ns;
    live_rows->has_stuck_limits |= row->rule.stuck_after_ns > 0;
    vec_push(&live_rows->all, row);
    return row;
}

struct live_row *live_rows_get(const struct live_rows *live_rows, uint32_t id)
{

    size_t index = live_rows->all.count ? id - live_rows->all.items[0]->id : 0;
    return index < live_rows->all.count ? live_rows->all.items[index] : NULL;
}

struct live_row *live_rows_at(const struct live_rows *live_rows, const struct image *image,
                              uint64_t address)
{
    return table_get(&live_rows->by_address, hash_number((uintptr_t)image, address));
}

void live_rows_add_instance(struct live_rows *live_rows, struct live_row *row,
                            struct instance instance)
{
    vec_push(&row->instances, instance);
    table_put(&live_rows->by_address, hash_number((uintptr_t)instance.image, instance.address),
              row);
    row->source_sought = false;
}

void row_add_note(struct live_rows *live_rows, struct live_row *row, const char *note)
{
    if (!note || row->notes.count == MOST_NOTES)
        return;
    vec_each(present, &row->notes)
        if (strcmp(*present, note) == 0)
            return;
    vec_push(&row->notes, arena_strdup(live_rows->target->arena, note));
}

void row_replace_note(struct live_rows *live_rows, struct live_row *row, const char *start,
                      const char *note)
{
    size_t kept = 0;
    vec_each(present, &row->notes)
        if (strncmp(*present, start, strlen(start)) != 0)
            row->notes.items[kept++] = *present;
    row->notes.count = kept;
    row_add_note(live_rows, row, note);
}

bool row_has_exits(const struct live_row *row)
{
    return row->counting || (row->placed && row->phase == TURN_DRAINING);
}

bool row_is_live_in(const struct live_row *row, const struct process *process)
{
    return !table_get(&process->absent_rows, row->id);
}

bool row_is_live(const struct live_rows *live_rows, const struct live_row *row)
{
    vec_each(process, &live_rows->target->processes.all)
        if (row_is_live_in(row, *process))
            return true;
    return !live_rows->target->processes.all.count;
}

bool row_is_watched(const struct live_row *row)
{
    return row && row->kind == ROW_FUNCTION && !row->hidden && (row->timed || row->has_been_cut) &&
           (row->state == ROW_SAMPLED || row->state == ROW_PAUSED ||
            (row->state == ROW_LIVE && row->exits == EXITS_CUT));
}

struct row row_describe(struct arena *arena, const struct live_row *row, int64_t now_ns)
{
    const struct probe_rule *rule = &row->rule;
    size_t instances = row->instances.count;
    struct row described = {
        .id = row->id,
        .name = row->name,
        .symbol = row->symbol,
        .module = row->module,
        .category = rule->category,
        .address = instances ? row->instances.items[instances - 1].address : 0,
        .file = row->file,
        .line = row->line,
        .state = row->state,
        .count_accuracy = row->count_accuracy,
        .stuck_after_ns = rule->stuck_after_ns > 0 ? rule->stuck_after_ns : UNKNOWN,
        .by_field = split_name(arena, rule->by, rule->by_form),
        .where = rule->where ? rule->where->text : NULL,
    };
    row_clocks(row, now_ns, &described.probed_ns, &described.skipped_ns);
    return described;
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

const struct frame *row_frame(struct arena *arena, const struct live_row *row)
{
    struct frame *frame = arena_new(arena, struct frame, 1);
    *frame = (struct frame){row->frame_name ? row->frame_name : row->name, row->module, row->file,
                            row->line,
                            .address = row->instances.items[row->instances.count - 1].address};
    return frame;
}
