#include "collectors/recorded/recordings.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/recorded/agent_cost.h"
#include "collectors/recorded/cells.h"
#include "collectors/recorded/ended_calls.h"
#include "collectors/recorded/pending_calls.h"
#include "snapshot/figures.h"

#define IDLE_POLL_NS (50 * NS_PER_MS)
#define BUSY_POLL_NS (5 * NS_PER_MS)
#define WINDOW_NS (20 * NS_PER_S)

enum {
    MANY_ROWS = 500,
    WINDOW_TURNS =
        64, /* rows take turns, so that their first calls of a window do not all come at once */
};

struct recordings {
    struct sources sources;

    struct cell_sums *cells;
    struct pending_calls *pending;
    struct totals *retired, *shown;
    struct agent_cost cost;
    int64_t next_poll_ns, next_turn_ns;
    size_t turn;
};

struct recordings *recordings_create(const struct sources *handles)
{
    struct recordings *recordings = xcalloc(1, sizeof *recordings);
    recordings->sources = *handles;
    recordings->cells = cell_sums_create(&recordings->sources);
    recordings->pending = pending_calls_create(&recordings->sources);
    recordings->retired = totals_create();
    return recordings;
}

static void source_destroy(struct source *source)
{
    cells_forget(source);
    table_finish(&source->rows);
    table_finish(&source->tids);
    table_finish_freeing(&source->failure_names);
    free(source);
}

void recordings_destroy(struct recordings *recordings)
{
    vec_each(source, &recordings->sources.all)
        source_destroy(*source);
    vec_finish(&recordings->sources.all);
    vec_each(row, &recordings->sources.rows) {
        vec_finish(&(*row)->live.instances);
        vec_finish(&(*row)->live.notes);
        vec_finish(&(*row)->live.step_names);
        if ((*row)->slowest)
            kept_calls_destroy((*row)->slowest);
        free((*row)->capture);
        free(*row);
    }
    vec_finish(&recordings->sources.rows);
    table_finish(&recordings->sources.latest);
    cell_sums_destroy(recordings->cells);
    pending_calls_destroy(recordings->pending);
    totals_destroy(recordings->retired);
    totals_destroy(recordings->shown);
    free(recordings);
}

static void take_over(struct agent_row *row, struct agent_row *before)
{
    row->live.state = before->live.state;
    row->live.counting = before->live.counting;
    row->live.since_ns = before->live.since_ns;
    row->live.probed_ns = before->live.probed_ns;
    row->old_loop_note = before->old_loop_note;
    row->emitted_code_note = before->emitted_code_note;
    row->hides_earlier_calls = before->hides_earlier_calls;
    row->calls_shown = before->calls_shown;
    row->slowest = before->slowest;
    before->slowest = NULL;
}

struct agent_row *recordings_add_row(struct recordings *recordings, const struct live_row *identity,
                                     uint64_t address, const struct agent_points *points,
                                     struct error *error)
{
    struct sources *sources = &recordings->sources;
    struct recorded_capture capture;
    if (sources->rows.count + 1 == RECORDING_ROWS) {
        error_fail(error, "an agent times at most %d functions", RECORDING_ROWS - 1);
        return NULL;
    }
    if (!capture_build(&capture, identity, &sources->runtime->codec, error))
        return NULL;
    struct agent_row *row = xcalloc(1, sizeof *row);
    *row = (struct agent_row){*identity, .index = sources->rows.count + 1};
    capture.is_hidden = identity->hidden;
    vec_each(point, points)
        capture.points[capture.point_count++] = *point;
    if (capture.field_count || capture.point_count)
        row->capture = memcpy(xcalloc(1, sizeof capture), &capture, sizeof capture);
    struct agent_row *before = recordings_row(recordings, identity->id);
    if (before) {
        take_over(row, before);
    } else {
        row->live.id = monitor_new_row_id(sources->monitor);
        row->live.state = ROW_REMOVED;
    }

    sources->live_rows->has_stuck_limits |= row->live.rule.stuck_after_ns > 0;
    vec_push(&row->live.instances, (struct instance){.address = address});
    vec_push(&sources->rows, row);
    table_put(&recordings->sources.latest, row->live.id, row);
    return row;
}

struct agent_row *recordings_add_span(struct recordings *recordings,
                                      const struct live_row *identity, size_t step_count,
                                      struct error *error)
{
    const struct agent_points none = {0};
    struct agent_row *span = recordings_add_row(recordings, identity, 0, &none, error);
    for (size_t i = 0; span && i < step_count; i++) {
        struct agent_row *step = recordings_add_row(recordings, identity, 0, &none, error);
        if (!step)
            return NULL;
        step->span = span;
        step->live.hidden = true;
    }
    return span;
}

bool recordings_set_span_fields(struct recordings *recordings, struct agent_row *span,
                                struct error *error)
{
    struct recorded_capture capture;
    if (!capture_build(&capture, &span->live, &recordings->sources.runtime->codec, error))
        return false;
    span->capture = memcpy(xcalloc(1, sizeof capture), &capture, sizeof capture);
    return true;
}

struct agent_row *recordings_row_at(const struct recordings *recordings, uint32_t index)
{
    return recordings->sources.rows.items[index - 1];
}

struct agent_row *recordings_row(const struct recordings *recordings, uint32_t id)
{
    return table_get(&recordings->sources.latest, id);
}

static void set_state(struct agent_row *row, enum row_state state)
{
    row_set_state(&row->live, state);
    row->live.counting = state == ROW_LIVE;
}

void recordings_remove_row(struct recordings *recordings, uint32_t id)
{
    vec_each(row, &recordings->sources.rows) {
        if ((*row)->live.id != id)
            continue;
        set_state(*row, ROW_REMOVED);
        vec_each(source, &recordings->sources.all)
            if (source_row(*source, (*row)->index))
                RECORDED_STORE((*source)->recording->rows[(*row)->index].enabled, false);
    }
}

struct source *recordings_add_source(struct recordings *recordings, const struct process *process,
                                     struct recording *recording, int64_t clock_offset_ns,
                                     void *owner)
{
    struct source *source = xcalloc(1, sizeof *source);
    *source = (struct source){
        recording,       owner,
        process->pid,    process->exec_id,
        clock_offset_ns, .has_own_ids = task_inner_id(process->pid, 0) != process->pid};
    vec_push(&recordings->sources.all, source);
    ended_calls_take(&recordings->sources, source);
    SHARED_STORE(recordings->sources.target->maps->control->has_agent_calls, 1);
    return source;
}

/* Takes in all but the figures and the open calls. */
static void read_source(struct recordings *recordings, struct source *source)
{
    static const enum pd_loss losses[RECORDING_LOSSES] = {
        [RECORDING_LOST_LOG] = PD_LOST_LOG_RECORDS,
        [RECORDING_LOST_TASKS] = PD_LOST_OPEN_CALLS,
        [RECORDING_LOST_DEEP] = PD_LOST_DEEP_CALLS,
        [RECORDING_LOST_HISTOGRAM] = PD_LOST_HISTOGRAM,
        [RECORDING_LOST_LANES] = PD_LOST_OPEN_CALLS,
        [RECORDING_LOST_PATHS] = PD_LOST_TREE_PATHS,
        [RECORDING_LOST_CELLS] = PD_LOST_THREAD_ROWS,
        [RECORDING_LOST_SLOW] = PD_LOST_SLOW_CALLS,
        [RECORDING_LOST_KEYS] = PD_LOST_FIELDS,
    };
    __u64 *lost = recordings->sources.target->maps->control->lost;
    for (size_t i = 0; i < RECORDING_LOSSES; i++) {
        uint64_t now = RECORDED_LOAD(source->recording->lost[i]) % (UINT64_C(1) << 48);
        uint64_t more = now > source->lost[i] ? now - source->lost[i] : 0;
        source->lost[i] += more;
        SHARED_ADD(lost[losses[i]], more);
        SHARED_ADD(lost[PD_LOST_TREE_PATHS], i == RECORDING_LOST_CELLS ? more : 0);
        SHARED_ADD(lost[PD_LOST_CALLERS], i == RECORDING_LOST_CELLS ? more : 0);
    }
    ended_calls_take(&recordings->sources, source);
    cell_sums_read(recordings->cells, source);
}

void recordings_retire(struct recordings *recordings, struct source *source)
{
    struct sources *sources = &recordings->sources;
    read_source(recordings, source);
    struct totals *retired = totals_create();
    totals_add(retired, recordings->retired);
    totals_add_source(retired, sources, source);
    pending_calls_give_up(recordings->pending, source, retired);
    totals_destroy(recordings->retired);
    recordings->retired = retired;
    for (size_t i = sources->all.count; i-- > 0;)
        if (sources->all.items[i] == source)
            vec_swap_remove(&sources->all, i);
    source_destroy(source);
}

void recordings_note_stacks(struct recordings *recordings, struct source *source)
{
    pending_calls_note_stacks(recordings->pending, source);
}

bool recordings_enable(struct recordings *recordings, struct source *source, struct agent_row *row,
                       struct error *error)
{
    struct recorded_row *shared = &source->recording->rows[row->index];
    if (row->capture && !source_row(source, row->index)) {
        if (source->last_capture + 1 == RECORDING_CAPTURES)
            return error_fail(error, "at most %d functions can have fields",
                              RECORDING_CAPTURES - 1);
        source->recording->captures[++source->last_capture] = *row->capture;
        shared->capture = (uint16_t)source->last_capture;
    }
    for (uint32_t index = row->index; index <= row->index + row->live.step_names.count; index++)
        table_put(&source->rows, index, recordings_row_at(recordings, index));
    shared->caller_count = row->is_task ? RECORDING_CALLERS : 1;
    RECORDED_STORE(shared->enabled, true);
    if (row->live.state != ROW_LIVE)
        set_state(row, ROW_LIVE);
    recordings->next_poll_ns = 0;
    return true;
}

static void start_window(struct recordings *recordings, struct agent_row *row, int64_t floor_ns)
{
    kept_calls_start_window(row->slowest);
    vec_each(source, &recordings->sources.all)
        if (source_row(*source, row->index))
            ended_calls_start_window(*source, row, floor_ns);
}

static void take_turn(struct recordings *recordings, int64_t now_ns)
{
    struct sources *sources = &recordings->sources;
    int64_t window_ns = WINDOW_NS * (sources->rows.count < MANY_ROWS ? 1 : 4);
    if (!recordings->next_turn_ns)
        recordings->next_turn_ns = now_ns + window_ns;
    if (now_ns < recordings->next_turn_ns)
        return;
    recordings->next_turn_ns =
        MAX(recordings->next_turn_ns, now_ns - window_ns) + window_ns / WINDOW_TURNS;
    for (size_t i = recordings->turn++ % WINDOW_TURNS; i < sources->rows.count; i += WINDOW_TURNS) {
        struct agent_row *row = sources->rows.items[i];
        /* Starting from nothing would send dozens of ordinary calls before the list settles. */
        if (row->slowest)
            start_window(recordings, row, kept_calls_least_recent_ns(row->slowest) / 2);
    }
}

int64_t recordings_poll(struct recordings *recordings)
{
    struct sources *sources = &recordings->sources;
    int64_t now_ns = clock_monotonic_ns();
    if (!sources->all.count)
        return INT64_MAX;
    if (now_ns < recordings->next_poll_ns)
        return recordings->next_poll_ns;
    bool is_busy = false;
    vec_each(source, &sources->all) {
        is_busy |= ended_calls_take(sources, *source);
        if (cells_are_due(*source))
            cell_sums_read(recordings->cells, *source);
    }
    take_turn(recordings, now_ns);
    return recordings->next_poll_ns = now_ns + (is_busy ? BUSY_POLL_NS : IDLE_POLL_NS);
}

bool recordings_check(struct recordings *recordings)
{
    return recordings->sources.all.count && pending_calls_check(recordings->pending);
}

void recordings_reset_recent(struct recordings *recordings)
{
    vec_each(row, &recordings->sources.rows)
        for (size_t i = 0; (*row)->slowest && i < KEPT_WINDOWS; i++)
            start_window(recordings, *row, 0);
}

static void collect_notes(const struct agent_row *owner, bool has_more_values, struct arena *arena,
                          struct row *row)
{
    const char *const added[] = {
        row->figures.calls || row->filtered ? NULL : owner->silence_note,
        owner->old_loop_note,
        owner->emitted_code_note,
        owner->hides_earlier_calls && row->figures.completed <= 0
            ? "calls that were already awaiting as its probe went in are "
              "not seen, even if they never end"
            : NULL,
        row->state == ROW_REMOVED ? "its probe was removed: calls since then are not counted"
                                  : NULL,
        row->figures.untimed && row->state != ROW_REMOVED
            ? "some calls are untimed: they were nested too deeply, found a table full (see the "
              "losses), or were waiting as its probe was removed"
            : NULL,
        has_more_values ? "it has had more values than the agent has room for: those that came "
                          "later are among the others, however slow. Its slowest calls show them"
                        : NULL,
    };
    const char **notes = arena_new(arena, const char *, owner->live.notes.count + COUNT_OF(added));
    row->notes.items = notes;
    vec_each(note, &owner->live.notes)
        notes[row->notes.count++] = *note;
    for (size_t i = 0; i < COUNT_OF(added); i++)
        if (added[i])
            notes[row->notes.count++] = added[i];
}

static void collect_steps(struct recordings *recordings, struct totals *totals,
                          const struct agent_row *span, struct arena *arena, struct row *row)
{
    struct step *steps = arena_new(arena, struct step, span->live.step_names.count);
    row->steps.items = steps;
    vec_each(name, &span->live.step_names) {
        struct step *step = &steps[row->steps.count++];
        *step = totals_of_step(
            totals, recordings_row_at(recordings, span->index + row->steps.count), arena);
        step->name = *name;
    }
}

static struct row row_of(struct recordings *recordings, struct totals *totals,
                         struct agent_row *owner, struct arena *arena, int64_t now_ns)
{
    const struct live_row *live = &owner->live;
    struct row row = row_describe(arena, live, now_ns);
    row.found = (struct figures){.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    row.floor_ns = agent_cost_floor_ns(&recordings->cost);
    row.nested_ns = UNKNOWN;
    row.hides_earlier_calls = owner->hides_earlier_calls;
    row.has_unprobed_callees = live->kind == ROW_FUNCTION;
    bool has_more_values = totals_collect(totals, recordings->shown, owner, arena, &row);
    /* A call that was shown before, and is just now between two places, is still there. */
    row.figures.in_flight += count_since(owner->calls_shown, row.figures.calls);
    row.figures.calls = owner->calls_shown = MAX(owner->calls_shown, row.figures.calls);
    /* Each point of a span is a call of its own. */
    int64_t hits = count_add(row.figures.calls, row.filtered);
    for (size_t i = 0; i <= live->step_names.count; i++)
        row.cost_ns =
            count_add(row.cost_ns, agent_cost_ns(&recordings->cost, hits, owner->capture != NULL));
    collect_notes(owner, has_more_values, arena, &row);
    if (live->kind == ROW_SPAN)
        collect_steps(recordings, totals, owner, arena, &row);
    else
        cell_sums_collect_callers(recordings->cells, owner, arena, &row);
    if (owner->slowest)
        kept_calls_collect_row(owner->slowest, arena, &row);
    return row;
}

void recordings_collect(struct recordings *recordings, struct snapshot *snapshot)
{
    struct sources *sources = &recordings->sources;
    if (!sources->rows.count)
        return;
    /* The calls that have ended are read before the open ones, so that none is counted twice. */
    struct totals *totals = totals_create();
    totals_add(totals, recordings->retired);
    vec_each(source, &sources->all)
        totals_add_source(totals, sources, *source);
    vec_each(source, &sources->all)
        read_source(recordings, *source);
    struct snapshot more = {0};
    pending_calls_collect(recordings->pending, totals, snapshot->arena, &more);
    VEC(struct row) rows[ROW_SPAN + 1] = {0};
    int64_t now_ns = sources->target->started_ns + snapshot->elapsed_ns;
    vec_each(each, &sources->rows) {
        const struct live_row *live = &(*each)->live;
        if (live->since_ns && !live->hidden && *each == recordings_row(recordings, live->id))
            vec_push(&rows[live->kind], row_of(recordings, totals, *each, snapshot->arena, now_ns));
    }
    more.functions = (struct rows){rows[ROW_FUNCTION].items, rows[ROW_FUNCTION].count};
    more.spans = (struct rows){rows[ROW_SPAN].items, rows[ROW_SPAN].count};
    monitor_append(snapshot, &more);
    cell_sums_collect_tree(recordings->cells, snapshot);
    agent_cost_collect(&recordings->cost, &more, snapshot);
    vec_finish(&rows[ROW_FUNCTION]);
    vec_finish(&rows[ROW_SPAN]);
    totals_destroy(recordings->shown);
    recordings->shown = totals;
}
