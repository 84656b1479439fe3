/* The model's arithmetic: from the snapshots that bound the stretch to each row's figures. */
#include "tui/model/model.h"

#include "base/clock.h"

struct summary summary_unknown(void)
{
    return (struct summary){
        .calls = UNKNOWN,
        .completed = UNKNOWN,
        .rate = estimate_exact(UNKNOWN),
        .busy = estimate_exact(UNKNOWN),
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
    int64_t *times[] = {&summary.mean_ns, &summary.min_ns, &summary.p50_ns,
                        &summary.p90_ns,  &summary.p99_ns, &summary.p999_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = less_cost(*times[i], summary.probe_cost_ns);
    if (!summary.max_at_least)
        summary.max_ns = less_cost(summary.max_ns, summary.probe_cost_ns);
    /* A sampled row's is net already. */
    if (measured_ns > 0 && !summary.busy.sampled)
        summary.busy = estimate_times(summary.busy, (double)summary.mean_ns / (double)measured_ns);
    if (measured_ns > 0 && summary.mean_ns >= 0) {
        summary.total_ns = summary.mean_ns * summary.completed;
    } else if (measured_ns > 0) {
        summary.total_ns = UNKNOWN;
    }
    /* How much of the probes' cost fell into the self time is not recorded. */
    summary.self_ns = UNKNOWN;
    return summary;
}

struct summary model_summarize_part(const struct model *model, const struct row *row,
                                    const struct figures *part, const struct figures *old)
{
    return as_shown(model, row_summarize_part(row, part, old, model->now, model_before(model)));
}

bool model_missed_calls(const struct model *model, const struct row *row)
{
    const struct row *base = snapshot_row(model->baseline, row->id);
    return row->skipped_ns > (base ? base->skipped_ns : 0);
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
    figures.max_ns = point->max_at_least ? UNKNOWN : point->max_ns;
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

struct estimate model_saved_rate(const struct history_point *point, bool sampled,
                                 struct unseen unseen)
{
    double rate = point ? point->rate : 0;
    if (!sampled)
        return estimate_exact(rate);
    bool at_least =
        (point && point->rate_at_least) || (unseen.bounded_ns <= 0 && unseen.likely_ns <= 0);
    return estimate_between(rate, at_least ? UNKNOWN : rate);
}

/* History does not keep the short calls apart, so with a long one only the known time counts. */
static struct estimate sampled_busy(const struct history_period *period,
                                    const struct summary *summary)
{
    if (summary->max_ns >= LONG_CALL_NS) {
        double length_ns = (double)(period->to_elapsed_ns - period->from_elapsed_ns);
        return estimate_between((double)MAX(summary->total_ns, summary->max_ns) / length_ns,
                                UNKNOWN);
    }
    double net_ns = (double)model_difference(summary->mean_ns, summary->probe_cost_ns);
    return estimate_times(summary->rate, net_ns / NS_PER_S);
}

static struct summary summarize_period(const struct history_period *period, struct summary whole,
                                       const struct row *row)
{
    const struct history_point *point = history_point(period, row->id);
    struct summary summary = summary_unknown();
    summary.sampled = whole.sampled;
    summary.probe_cost_ns = whole.probe_cost_ns;
    summary.rate = model_saved_rate(point, whole.sampled, row->unseen);
    if (whole.total_ns >= 0) {
        summary.total_ns = 0;
        summary.busy = estimate_exact(0);
    }
    summary.completed = point ? point->completed : 0;
    summary.max_ns = point ? point->max_ns : UNKNOWN;
    summary.max_at_least = point && point->max_at_least;
    if (summary.completed > 0 && point->total_ns >= 0) {
        summary.total_ns = point->total_ns;
        summary.mean_ns = point->total_ns / point->completed;
        summary.busy = estimate_times(summary.rate, (double)summary.mean_ns / NS_PER_S);
        summary.p50_ns = point->p50_ns;
        summary.p99_ns = point->p99_ns;
        summary.near_floor = whole.near_floor;
    }
    if (summary.sampled)
        summary.busy = sampled_busy(period, &summary);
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
        stats.summary = summarize_period(period, stats.summary, row);
    stats.summary = as_shown(model, stats.summary);
    stats.total_calls = model_difference(row->figures.calls, base ? base->figures.calls : 0);
    vec_push(&model->rows, stats);
}

static void add_rows(struct model *model, const struct rows *rows, const struct thread_sums *sums)
{
    vec_each(row, rows) {
        struct row_stats stats = {row, rows == &model->now->spans, .oldest_open_ns = UNKNOWN};
        stats.count_accuracy = row->count_accuracy;
        stats.calls_at_least = model_missed_calls(model, row);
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
        if (call->age_ns > stats->oldest_open_ns)
            stats->oldest_at_least = call->at_least || call->before_attach;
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
