#include "snapshot/stats.h"

#include "base/clock.h"
#include "base/vec.h"

#include <math.h>

int64_t count_add(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return UNKNOWN;
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static int64_t count_since(int64_t now, int64_t before)
{
    return now < 0 || before < 0 ? UNKNOWN : MAX(now - before, 0);
}

/* The middle of the part of the bucket that lies between the extremes. Interpolating by rank could
 * be off by a whole bucket; the middle is off by half of one at most. */
static int64_t bucket_value_ns(const struct bucket *bucket, const struct figures *figures)
{
    int64_t low = MAX(bucket->from_ns, figures->min_ns);
    int64_t high = bucket->to_ns - 1;
    if (figures->max_ns >= 0)
        high = MIN(high, figures->max_ns);
    return low <= high ? low + (high - low) / 2 : bucket->from_ns;
}

int64_t figures_quantile_ns(const struct figures *figures, double quantile)
{
    uint64_t sum = 0;
    vec_each(bucket, &figures->histogram)
        sum += (uint64_t)bucket->count;
    int64_t total = (int64_t)sum;
    if (total <= 0)
        return UNKNOWN;

    /* In integers, because ceil(0.07 * 100) is 8. */
    const int64_t million = 1000000;
    int64_t millionths = llround(MIN(MAX(quantile, 0), 1) * (double)million);
    int64_t rank = MAX((int64_t)(((__int128)total * millionths + million - 1) / million), 1);
    if (rank == total && figures->max_ns >= 0)
        return figures->max_ns;
    if (rank == 1 && figures->min_ns >= 0)
        return figures->min_ns;

    const struct bucket *bucket = figures->histogram.items;
    for (; rank > bucket->count; bucket++)
        rank -= bucket->count;
    return bucket_value_ns(bucket, figures);
}

int64_t figures_mean_ns(const struct figures *figures)
{
    if (figures->completed <= 0 || figures->total_ns < 0)
        return UNKNOWN;
    return figures->total_ns / figures->completed;
}

static struct histogram histogram_since(struct bucket *room, const struct histogram *now,
                                        const struct histogram *before)
{
    size_t count = 0;
    size_t old = 0;
    prefetch(before->items, before->count * sizeof *before->items);
    prefetch(now->items, now->count * sizeof *now->items);
    vec_each(bucket, now) {
        int64_t added = bucket->count;
        for (; old < before->count && before->items[old].from_ns < bucket->to_ns; old++) {
            if (before->items[old].from_ns >= bucket->from_ns && added > 0)
                added -= before->items[old].count;
        }
        if (added > 0)
            room[count++] = (struct bucket){bucket->from_ns, bucket->to_ns, added};
    }
    return (struct histogram){room, count};
}

static void find_extremes(struct figures *since, const struct figures *now,
                          const struct figures *before)
{
    since->min_ns = since->max_ns = UNKNOWN;
    if (since->completed <= 0 || !since->histogram.count)
        return;
    const struct bucket *first = since->histogram.items;
    const struct bucket *last = first + since->histogram.count - 1;
    int64_t mean_ns = figures_mean_ns(since);
    since->min_ns = bucket_value_ns(first, now);
    since->max_ns = bucket_value_ns(last, now);
    if (mean_ns >= first->from_ns && mean_ns < last->to_ns) {
        since->min_ns = since->completed == 1 ? mean_ns : MIN(since->min_ns, mean_ns);
        since->max_ns = since->completed == 1 ? mean_ns : MAX(since->max_ns, mean_ns);
    }
    if (now->min_ns != before->min_ns)
        since->min_ns = now->min_ns;
    if (now->max_ns != before->max_ns)
        since->max_ns = now->max_ns;
}

struct figures figures_since_into(struct bucket *room, const struct figures *now,
                                  const struct figures *before)
{
    static const struct figures nothing = {.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    if (!before)
        before = &nothing;
    bool first_times = before->completed == 0;
    struct figures since = {
        .calls = count_since(now->calls, before->calls),
        .completed = count_since(now->completed, before->completed),
        .in_flight = now->in_flight,
        .abandoned = count_since(now->abandoned, before->abandoned),
        .untimed = count_since(now->untimed, before->untimed),
        .total_ns = first_times ? now->total_ns : count_since(now->total_ns, before->total_ns),
        .self_ns = first_times ? now->self_ns : count_since(now->self_ns, before->self_ns),
        .min_ns = UNKNOWN,
        .max_ns = UNKNOWN,
    };
    if (since.completed == 0)
        return since;
    since.histogram = histogram_since(room, &now->histogram, &before->histogram);
    if (first_times) {
        since.min_ns = now->min_ns;
        since.max_ns = now->max_ns;
    } else {
        find_extremes(&since, now, before);
    }
    return since;
}

struct figures figures_since(struct arena *arena, const struct figures *now,
                             const struct figures *before)
{
    bool idle = before && before->completed >= 0 && now->completed == before->completed;
    struct bucket *room = arena_new(arena, struct bucket, idle ? 0 : now->histogram.count);
    return figures_since_into(room, now, before);
}

static struct histogram histogram_add(struct arena *arena, const struct histogram *a,
                                      const struct histogram *b)
{
    struct bucket *sum = arena_new(arena, struct bucket, a->count + b->count);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->items[i].from_ns <= b->items[j].from_ns);
        struct bucket next = from_a ? a->items[i++] : b->items[j++];
        if (count && next.from_ns < sum[count - 1].to_ns) {
            sum[count - 1].to_ns = MAX(sum[count - 1].to_ns, next.to_ns);
            sum[count - 1].count = count_add(sum[count - 1].count, next.count);
        } else {
            sum[count++] = next;
        }
    }
    return (struct histogram){sum, count};
}

struct figures figures_add(struct arena *arena, const struct figures *a, const struct figures *b)
{
    /* A side without a completed call says nothing about times, known or not. */
    struct figures sum = a->completed == 0 ? *b : *a;
    if (a->completed != 0 && b->completed != 0) {
        sum.total_ns = count_add(a->total_ns, b->total_ns);
        sum.self_ns = count_add(a->self_ns, b->self_ns);
        sum.min_ns = MIN(a->min_ns, b->min_ns);
        sum.max_ns = a->max_ns < 0 || b->max_ns < 0 ? UNKNOWN : MAX(a->max_ns, b->max_ns);
    } else if (a->completed == 0 && b->completed == 0) {
        sum.total_ns = MAX(a->total_ns, b->total_ns);
        sum.self_ns = MAX(a->self_ns, b->self_ns);
        sum.min_ns = sum.max_ns = UNKNOWN;
    }
    sum.calls = count_add(a->calls, b->calls);
    sum.completed = count_add(a->completed, b->completed);
    sum.in_flight = count_add(a->in_flight, b->in_flight);
    sum.abandoned = count_add(a->abandoned, b->abandoned);
    sum.untimed = count_add(a->untimed, b->untimed);
    sum.histogram = histogram_add(arena, &a->histogram, &b->histogram);
    return sum;
}

/* How a row or an event has been probed so far. */
struct coverage {
    enum row_state state;
    int64_t probed_ns, skipped_ns;
};

#define COVERAGE_OF(row) ((struct coverage){(row)->state, (row)->probed_ns, (row)->skipped_ns})

/* The part of a stretch in which calls could be seen. */
struct exposure {
    int64_t ns;
    bool estimated;
};

/* `old` is NULL for a row that was not there at the start of the stretch. */
static struct exposure exposure_between(struct coverage row, const struct coverage *old,
                                        const struct snapshot *now, const struct snapshot *before)
{
    int64_t stretch_ns = count_since(now->elapsed_ns, before ? before->elapsed_ns : 0);
    int64_t probed_ns = count_since(row.probed_ns, old ? old->probed_ns : 0);
    if (count_since(row.skipped_ns, old ? old->skipped_ns : 0) > 0)
        return (struct exposure){probed_ns, true};
    bool throughout = old && old->state == ROW_LIVE && row.state == ROW_LIVE;
    bool recorded = row.probed_ns > 0 || (row.probed_ns == 0 && row.state != ROW_LIVE);
    return (struct exposure){throughout || !recorded ? stretch_ns : probed_ns, false};
}

static struct exposure row_exposure(const struct row *row, const struct row *old,
                                    const struct snapshot *now, const struct snapshot *before)
{
    return exposure_between(COVERAGE_OF(row), old ? &COVERAGE_OF(old) : NULL, now, before);
}

static double per_second(int64_t count, struct exposure exposure)
{
    if (count < 0 || exposure.ns <= 0)
        return UNKNOWN;
    return (double)count * NS_PER_S / (double)exposure.ns;
}

double row_rate(const struct row *row, const struct snapshot *now, const struct snapshot *before)
{
    const struct row *old = snapshot_row(before, row->id);
    return per_second(count_since(row->figures.calls, old ? old->figures.calls : 0),
                      row_exposure(row, old, now, before));
}

int64_t event_count_since(const struct event *event, const struct snapshot *before)
{
    const struct event *old = snapshot_event(before, event->id);
    return count_since(event->count, old ? old->count : 0);
}

double event_rate(const struct event *event, const struct snapshot *now,
                  const struct snapshot *before)
{
    const struct event *old = snapshot_event(before, event->id);
    return per_second(
        event_count_since(event, before),
        exposure_between(COVERAGE_OF(event), old ? &COVERAGE_OF(old) : NULL, now, before));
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

struct summary row_summarize(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before)
{
    const struct row *old = snapshot_row(before, row->id);
    struct bucket *room = xrealloc(NULL, row->figures.histogram.count + 1, sizeof *room);
    struct figures since = figures_since_into(room, &row->figures, old ? &old->figures : NULL);
    struct exposure exposure = row_exposure(row, old, now, before);
    bool only_counted = figures_only_counted(&since);
    bool busy_known = !only_counted && since.total_ns >= 0 && exposure.ns > 0;
    struct summary summary = {
        .calls = since.calls,
        .completed = since.completed,
        .rate = per_second(since.calls, exposure),
        .busy = busy_known ? (double)since.total_ns / (double)exposure.ns : UNKNOWN,
        .estimated = exposure.estimated,
        .total_ns = only_counted ? UNKNOWN : since.total_ns,
        .self_ns = only_counted ? UNKNOWN : since.self_ns,
        .mean_ns = figures_mean_ns(&since),
        .min_ns = since.min_ns,
        .p50_ns = figures_quantile_ns(&since, 0.5),
        .p90_ns = figures_quantile_ns(&since, 0.9),
        .p99_ns = figures_quantile_ns(&since, 0.99),
        .p999_ns = figures_quantile_ns(&since, 0.999),
        .max_ns = since.max_ns,
        .probe_cost_ns = row_probe_cost_ns(row, old),
    };
    summary.near_floor = summary.mean_ns >= 0 && summary.mean_ns / 2 < summary.probe_cost_ns;
    free(room);
    return summary;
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

bool row_is_sampled(const struct row *row)
{
    return row->state == ROW_SAMPLED || row->skipped_ns > 0;
}

bool event_is_sampled(const struct event *event)
{
    return event->state == ROW_SAMPLED || event->skipped_ns > 0;
}

bool figures_only_counted(const struct figures *figures)
{
    return figures->completed == 0 && figures->untimed > 0;
}
