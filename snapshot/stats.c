#include "snapshot/stats.h"

#include "base/clock.h"
#include "base/vec.h"

int64_t event_count_since(const struct event *event, const struct snapshot *before)
{
    const struct event *old = snapshot_event(before, event->id);
    return count_since(event->count, old ? old->count : 0);
}

int64_t row_probe_cost_ns(const struct row *row, const struct row *old)
{
    int64_t nested_ns = row->nested_ns, completed = row->figures.completed;
    if (old && old->nested_ns >= 0 && completed > old->figures.completed) {
        nested_ns = count_since(nested_ns, old->nested_ns);
        completed = count_since(completed, old->figures.completed);
    }
    if (nested_ns <= 0 || completed <= 0)
        return row->floor_ns;
    return count_add(row->floor_ns, nested_ns / completed);
}

/* All but what depends on whether the figures are a row's or a part's. */
static struct summary summarize(const struct figures *since, int64_t probe_cost_ns)
{
    bool only_counted = figures_only_counted(since);
    struct summary summary = {
        .calls = since->calls,
        .completed = since->completed,
        .total_ns = only_counted ? UNKNOWN : since->total_ns,
        .self_ns = only_counted ? UNKNOWN : since->self_ns,
        .mean_ns = figures_mean_ns(since),
        .min_ns = since->min_ns,
        .p50_ns = figures_quantile_ns(since, 0.5),
        .p90_ns = figures_quantile_ns(since, 0.9),
        .p99_ns = figures_quantile_ns(since, 0.99),
        .p999_ns = figures_quantile_ns(since, 0.999),
        .max_ns = since->max_ns,
        .probe_cost_ns = probe_cost_ns,
    };
    summary.near_floor = summary.mean_ns >= 0 && summary.mean_ns / 2 < probe_cost_ns;
    return summary;
}

struct summary row_summarize(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before)
{
    const struct row *old = snapshot_row(before, row->id);
    struct bucket *room = xrealloc(NULL, row->figures.histogram.count + 1, sizeof *room);
    struct figures since = figures_since_into(room, &row->figures, old ? &old->figures : NULL);
    struct summary summary = summarize(&since, row_probe_cost_ns(row, old));
    free(room);
    struct sampling sampling = row_sampling(row, now, before);
    summary.rate = sampling_per(&sampling, sampling.calls, NS_PER_S);
    summary.busy = sampling_per(&sampling, sampling.time_ns, 1);
    summary.sampled = sampling.sampled;
    summary.count_accuracy = row->count_accuracy;
    summary.found_calls = sampling.found.completed;
    summary.found_ns = sampling.found.total_ns;
    summary.max_at_least = sampling.found.max_ns > summary.max_ns;
    summary.max_ns = MAX(summary.max_ns, sampling.found.max_ns);
    return summary;
}

struct summary row_summarize_part(const struct row *row, const struct figures *part,
                                  const struct figures *old, const struct snapshot *now,
                                  const struct snapshot *before)
{
    struct bucket *room = xrealloc(NULL, part->histogram.count + 1, sizeof *room);
    struct figures since = figures_since_into(room, part, old);
    struct summary summary =
        summarize(&since, row_probe_cost_ns(row, snapshot_row(before, row->id)));
    struct sampling sampling = row_sampling(row, now, before);
    summary.rate = sampling_per(&sampling, sampling_part_calls(&sampling, since.calls), NS_PER_S);
    summary.busy = sampling_per(&sampling, sampling_part_time_ns(&sampling, &since), 1);
    summary.sampled = sampling.sampled;
    summary.count_accuracy = row->count_accuracy;
    /* Any part may be the one that a found call belongs to. */
    summary.max_at_least = sampling.found.max_ns > summary.max_ns;
    free(room);
    return summary;
}

int64_t summary_known_ns(const struct summary *summary)
{
    return summary->found_ns > 0 ? count_add(MAX(summary->total_ns, 0), summary->found_ns)
                                 : summary->total_ns;
}

void weighted_mean_add(struct weighted_mean *mean, int64_t mean_ns, struct estimate rate)
{
    double weight = mean_ns < 0 ? 0 : MAX(estimate_shown(rate), 0);
    mean->sum_ns += (double)mean_ns * weight;
    mean->weight += weight;
}

int64_t weighted_mean_ns(const struct weighted_mean *mean)
{
    return mean->weight > 0 ? (int64_t)MIN(mean->sum_ns / mean->weight, 9e18) : UNKNOWN;
}

static int64_t timed_max_ns(const struct row *row)
{
    return row->figures.completed == 0 ? UNKNOWN : row->figures.max_ns;
}

bool row_max_is_found(const struct row *row)
{
    return row->found.completed > 0 && row->found.max_ns > timed_max_ns(row);
}

int64_t row_max_ns(const struct row *row)
{
    return row_max_is_found(row) ? row->found.max_ns : timed_max_ns(row);
}

int64_t row_net_mean_ns(const struct row *row)
{
    return count_since(figures_mean_ns(&row->figures), row_probe_cost_ns(row, NULL));
}

int64_t step_since_start_mean_ns(const struct step *step)
{
    if (step->figures.completed <= 0 || step->since_start_total_ns < 0)
        return UNKNOWN;
    return step->since_start_total_ns / step->figures.completed;
}

bool slow_call_is_inflated(const struct slow_call *call)
{
    return call->probe_ns > 0 && call->probe_ns >= call->duration_ns / 4;
}

bool row_is_sampled(const struct row *row)
{
    return row->state == ROW_SAMPLED || row->skipped_ns > 0 || row->found.completed > 0;
}

bool event_is_sampled(const struct event *event)
{
    return event->state == ROW_SAMPLED || event->skipped_ns > 0;
}
