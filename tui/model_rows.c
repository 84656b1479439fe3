/* The model's arithmetic: from the snapshots that bound the stretch to each row's figures. */
#include "tui/model.h"

#include "base/clock.h"

struct summary summary_unknown(void)
{
    return (struct summary){
        .calls = UNKNOWN,
        .completed = UNKNOWN,
        .rate = UNKNOWN,
        .busy = UNKNOWN,
        .total_ns = UNKNOWN,
        .self_ns = UNKNOWN,
        .mean_ns = UNKNOWN,
        .min_ns = UNKNOWN,
        .p50_ns = UNKNOWN,
        .p90_ns = UNKNOWN,
        .p99_ns = UNKNOWN,
        .p999_ns = UNKNOWN,
        .max_ns = UNKNOWN,
        .probe_cost_ns = UNKNOWN,
    };
}

static int64_t less_cost(int64_t ns, int64_t cost_ns)
{
    return cost_ns < 0 ? UNKNOWN : model_difference(ns, cost_ns);
}

static struct summary as_shown(const struct model *model, struct summary summary)
{
    if (!model->net)
        return summary;
    int64_t measured_ns = summary.mean_ns;
    int64_t *times[] = {&summary.mean_ns, &summary.min_ns,  &summary.p50_ns, &summary.p90_ns,
                        &summary.p99_ns,  &summary.p999_ns, &summary.max_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = less_cost(*times[i], summary.probe_cost_ns);
    if (measured_ns > 0 && summary.mean_ns >= 0) {
        summary.busy *= (double)summary.mean_ns / (double)measured_ns;
        summary.total_ns = summary.mean_ns * summary.completed;
    } else if (measured_ns > 0) {
        summary.busy = UNKNOWN;
        summary.total_ns = UNKNOWN;
    }
    /* How much of the probes' cost fell into the self time is not recorded. */
    summary.self_ns = UNKNOWN;
    return summary;
}

struct summary model_summarize_part(const struct model *model, const struct row *row,
                                    const struct figures *part, const struct figures *old)
{
    /* A part is probed whenever its row is, so it is summarized as a row with other figures. */
    const struct snapshot *before = model_before(model);
    const struct row *whole_before = snapshot_row(before, row->id);
    struct row as_row = *row, as_row_before = whole_before ? *whole_before : (struct row){0};
    struct snapshot start = {.elapsed_ns = before ? before->elapsed_ns : 0};
    as_row.figures = *part;
    as_row.nested_ns = 0;
    as_row.floor_ns = row_probe_cost_ns(row, whole_before);
    as_row_before.figures = old ? *old : (struct figures){.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    start.functions = (struct rows){&as_row_before, whole_before != NULL};
    return as_shown(model, row_summarize(&as_row, model->now, before ? &start : NULL));
}

static struct figures figures_of_point(struct arena *arena, const struct history_point *point)
{
    struct figures figures = {.self_ns = UNKNOWN, .min_ns = UNKNOWN, .max_ns = UNKNOWN};
    if (!point)
        return figures;
    struct bucket *buckets = arena_new(arena, struct bucket, point->bands.count);
    for (size_t i = 0; i < point->bands.count; i++) {
        const struct history_band *band = &point->bands.items[i];
        buckets[i] = (struct bucket){history_band_floor_ns(band->band),
                                     history_band_floor_ns(band->band + 1), band->count};
    }
    figures.calls = figures.completed = point->completed;
    figures.total_ns = point->total_ns;
    figures.max_ns = point->max_ns;
    figures.histogram = (struct histogram){buckets, point->bands.count};
    return figures;
}

struct figures model_figures(const struct model *model, struct arena *arena, const struct row *row)
{
    const struct history_period *period = model_saved_interval(model);
    if (period)
        return figures_of_point(arena, history_point(period, row->id));
    const struct row *old = snapshot_row(model_before(model), row->id);
    return old ? figures_since(arena, &row->figures, &old->figures) : row->figures;
}

static struct summary summarize_period(const struct history_period *period, struct summary whole,
                                       uint32_t row_id)
{
    const struct history_point *point = history_point(period, row_id);
    struct summary summary = summary_unknown();
    summary.estimated = whole.estimated;
    summary.probe_cost_ns = whole.probe_cost_ns;
    summary.rate = point ? point->rate : 0;
    summary.completed = point ? point->completed : 0;
    if (whole.total_ns >= 0) {
        summary.total_ns = 0;
        summary.busy = 0;
    }
    if (summary.completed > 0 && point->total_ns >= 0) {
        summary.total_ns = point->total_ns;
        summary.mean_ns = point->total_ns / point->completed;
        summary.busy = (double)summary.mean_ns * summary.rate / NS_PER_S;
        summary.p50_ns = point->p50_ns;
        summary.p99_ns = point->p99_ns;
        summary.max_ns = point->max_ns;
        summary.near_floor = whole.near_floor;
    }
    return summary;
}

/* Fills `sums` with the figures of the chosen threads, by row id. */
static void sum_threads(const struct model *model, const struct snapshot *snapshot,
                        struct table *sums)
{
    if (!snapshot || !model->thread.pid)
        return;
    vec_each(thread, &snapshot->threads) {
        if (!model_shows_thread(model, thread->pid, thread->tid))
            continue;
        vec_each(part, &thread->rows) {
            struct figures *sum = table_get(sums, part->row_id);
            if (!sum) {
                sum = xcalloc(1, sizeof(*sum));
                sum->min_ns = sum->max_ns = UNKNOWN;
                table_put(sums, part->row_id, sum);
            }
            sum->calls = count_add(sum->calls, part->calls);
            sum->completed = count_add(sum->completed, part->completed);
            sum->total_ns = count_add(sum->total_ns, part->total_ns);
            sum->self_ns = count_add(sum->self_ns, part->self_ns);
            sum->max_ns = MAX(sum->max_ns, part->max_ns);
        }
    }
}

struct thread_sums {
    struct table now, before, baseline;
};

static void add_thread_row(struct model *model, struct row_stats stats,
                           const struct thread_sums *sums)
{
    uint32_t id = stats.row->id;
    const struct figures *part = table_get(&sums->now, id), *base = table_get(&sums->baseline, id);
    if (!part)
        return;
    stats.summary = model_summarize_part(model, stats.row, part, table_get(&sums->before, id));
    stats.total_calls = model_difference(part->calls, base ? base->calls : 0);
    vec_push(&model->rows, stats);
}

static void add_row(struct model *model, struct row_stats stats)
{
    const struct row *row = stats.row, *base = snapshot_row(model->baseline, row->id);
    const struct history_period *period = model_saved_interval(model);
    stats.summary = row_summarize(row, model->now, model_before(model));
    if (period)
        stats.summary = summarize_period(period, stats.summary, row->id);
    stats.summary = as_shown(model, stats.summary);
    stats.total_calls = model_difference(row->figures.calls, base ? base->figures.calls : 0);
    vec_push(&model->rows, stats);
}

static void add_rows(struct model *model, const struct rows *rows, const struct thread_sums *sums)
{
    vec_each(row, rows) {
        struct row_stats stats = {row, rows == &model->now->spans, .oldest_open_ns = UNKNOWN};
        if (model->thread.pid)
            add_thread_row(model, stats, sums);
        else
            add_row(model, stats);
    }
}

static void add_open_calls(struct model *model)
{
    vec_each(call, &model->now->open_calls) {
        struct row_stats *stats = table_get(&model->rows_by_id, call->row_id);
        if (!stats || !model_shows_thread(model, call->pid, call->tid))
            continue;
        stats->open_calls++;
        stats->oldest_open_ns = MAX(stats->oldest_open_ns, call->age_ns);
        stats->stuck |= call->stuck;
    }
}

void model_summarize(struct model *model)
{
    if (model->summarized_version == model->version || !model->now)
        return;
    model->summarized_version = model->version;
    model->rows.count = 0;
    table_finish(&model->rows_by_id);

    struct thread_sums sums = {0};
    sum_threads(model, model->now, &sums.now);
    sum_threads(model, model_before(model), &sums.before);
    sum_threads(model, model->baseline, &sums.baseline);
    add_rows(model, &model->now->functions, &sums);
    add_rows(model, &model->now->spans, &sums);
    table_finish_freeing(&sums.now);
    table_finish_freeing(&sums.before);
    table_finish_freeing(&sums.baseline);

    for (size_t i = 0; i < model->rows.count; i++)
        table_put(&model->rows_by_id, model->rows.items[i].row->id, &model->rows.items[i]);
    add_open_calls(model);
}

const struct row_stats *model_row(const struct model *model, uint32_t id)
{
    return table_get(&model->rows_by_id, id);
}

static bool same_call(const struct slow_call *a, const struct slow_call *b)
{
    return a && a->started_at_ns == b->started_at_ns && a->duration_ns == b->duration_ns &&
           a->tid == b->tid;
}

size_t model_slowest(const struct model *model, const struct row *row, bool recent,
                     const struct slow_call *calls[SLOWEST_KEPT])
{
    /* After a reset, calls too short for the all-time list are found among the recent ones. */
    size_t all_left = recent ? 0 : row->slowest.count;
    size_t recent_left = recent || model->baseline ? row->recent.count : 0;
    size_t count = 0;
    while (count < SLOWEST_KEPT && all_left + recent_left > 0) {
        const struct slow_call *a =
            all_left ? row->slowest.items[row->slowest.count - all_left] : NULL;
        const struct slow_call *b =
            recent_left ? row->recent.items[row->recent.count - recent_left] : NULL;
        bool from_all = a && (!b || a->duration_ns >= b->duration_ns);
        const struct slow_call *call = from_all ? a : b;
        all_left -= from_all;
        recent_left -= !from_all;
        if (!call || same_call(count > 0 ? calls[count - 1] : NULL, call))
            continue;
        if (!model->baseline ||
            count_add(call->started_at_ns, call->duration_ns) >= model->baseline->taken_at_ns)
            calls[count++] = call;
    }
    return count;
}
