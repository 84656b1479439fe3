#include "snapshot/history.h"

#include "base/clock.h"
#include "base/vec.h"
#include "snapshot/counter_stats.h"
#include "snapshot/stats.h"

#include <float.h>
#include <string.h>

#define KEPT_NS (3600 * NS_PER_S)

enum {
    RECENT_PERIODS = 120, /* never joined while they are at most half of all */
    FEWEST_PERIODS = 8,
};

struct periods VEC_OF(const struct history_period *);

/* A period in the making. Its points get their bands' addresses once the bands stop moving. */
struct draft {
    VEC(struct history_point) points;
    VEC(struct history_band) bands;
};

/* Two bands an octave: 0, 1, 2, 3, 4, 6, 8, 12, ... */
int64_t history_band_floor_ns(uint32_t band)
{
    return band < 2 ? band : (int64_t)(2 + band % 2) << (band / 2 - 1);
}

uint32_t history_band_of(int64_t ns)
{
    if (ns < 2)
        return ns == 1;
    uint32_t octave = 63 - (uint32_t)__builtin_clzll((uint64_t)ns);
    return MIN(2 * octave + (uint32_t)((ns >> (octave - 1)) & 1), HISTORY_BANDS - 1);
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const struct history_point *)a)->row_id,
                   ((const struct history_point *)b)->row_id);
}

const struct history_point *history_point(const struct history_period *period, uint32_t row_id)
{
    if (!period->points.count)
        return NULL;
    struct history_point key = {.row_id = row_id};
    return bsearch(&key, period->points.items, period->points.count, sizeof key, compare_points);
}

/* Bands come in ascending order, for the point that is pushed next. */
static void add_to_band(struct draft *draft, struct history_point *point, uint32_t band,
                        int64_t count)
{
    if (!point->bands.count || draft->bands.items[draft->bands.count - 1].band != band) {
        vec_push(&draft->bands, (struct history_band){band, 0});
        point->bands.count++;
    }
    struct history_band *last = &draft->bands.items[draft->bands.count - 1];
    last->count = (uint32_t)MIN(count_add(last->count, count), UINT32_MAX);
}

static void add_buckets(struct draft *draft, struct history_point *point,
                        const struct histogram *histogram)
{
    for (size_t i = 0; i < histogram->count;) {
        uint32_t band = history_band_of(histogram->items[i].from_ns);
        int64_t end_ns = history_band_floor_ns(band + 1);
        int64_t count = histogram->items[i++].count;
        for (; i < histogram->count && histogram->items[i].from_ns < end_ns; i++)
            count += histogram->items[i].count;
        add_to_band(draft, point, band, count);
    }
}

static const struct history_period *draft_finish(struct draft *draft, int64_t from_ns,
                                                 int64_t to_ns)
{
    struct arena *arena = arena_create();
    const struct history_band *bands = arena_copy_vec(arena, &draft->bands);
    size_t used = 0;
    bool ascending = true;
    vec_each(point, &draft->points) {
        ascending &= point == draft->points.items || point[-1].row_id < point->row_id;
        point->bands.items = point->bands.count ? bands + used : NULL;
        used += point->bands.count;
    }
    if (!ascending)
        vec_sort(&draft->points, compare_points);
    struct history_period *period = arena_new(arena, struct history_period, 1);
    *period = (struct history_period){
        .arena = arena,
        .from_elapsed_ns = from_ns,
        .to_elapsed_ns = to_ns,
        .points = {arena_copy_vec(arena, &draft->points), draft->points.count},
        .size_bytes = draft->points.count * sizeof(struct history_point) + used * sizeof *bands,
    };
    vec_finish(&draft->points);
    vec_finish(&draft->bands);
    return period;
}

static struct history_point untimed_point(uint32_t row_id)
{
    return (struct history_point){
        .row_id = row_id, .p50_ns = UNKNOWN, .p99_ns = UNKNOWN, .max_ns = UNKNOWN};
}

static void set_rate(struct history_point *point, struct estimate rate)
{
    point->rate = (float)MAX(estimate_shown(rate), 0);
    point->rate_at_least = estimate_accuracy(rate) == ACCURACY_AT_LEAST;
}

static bool tells_something(const struct history_point *point)
{
    return point->rate > 0 || point->rate_at_least || point->completed > 0 || point->max_at_least;
}

static void measure_rows(struct draft *draft, const struct rows *rows, const struct snapshot *now,
                         const struct snapshot *before)
{
    size_t most_buckets = 1;
    vec_each(row, rows)
        most_buckets = MAX(most_buckets, row->figures.histogram.count);
    struct bucket *room = xcalloc(most_buckets, sizeof *room);
    vec_each(row, rows) {
        const struct row *old = snapshot_row(before, row->id);
        struct figures since = figures_since_into(room, &row->figures, old ? &old->figures : NULL);
        struct history_point point = untimed_point(row->id);
        set_rate(&point, row_rate(row, now, before));
        if (since.completed > 0) {
            point.completed = since.completed;
            point.total_ns = since.total_ns;
            point.p50_ns = figures_quantile_ns(&since, 0.5);
            point.p99_ns = figures_quantile_ns(&since, 0.99);
            point.max_ns = since.max_ns;
            add_buckets(draft, &point, &since.histogram);
        }
        int64_t found_ns = row_found_since(row, old).max_ns;
        point.max_at_least = found_ns > point.max_ns;
        point.max_ns = MAX(point.max_ns, found_ns);
        if (tells_something(&point))
            vec_push(&draft->points, point);
    }
    free(room);
}

static void measure_series(struct draft *draft, enum counter_kind kind,
                           const struct counter_series *series, const struct table *earlier)
{
    double level = series_level(kind, series, table_get(earlier, series->id));
    if (level > 0) {
        struct history_point point = untimed_point(series->id);
        point.rate = (float)MIN(level, FLT_MAX / 4);
        vec_push(&draft->points, point);
    }
}

static void measure_counters(struct draft *draft, const struct snapshot *now,
                             const struct snapshot *before)
{
    struct table earlier = snapshot_series_by_id(before);
    vec_each(counter, &now->counters) {
        measure_series(draft, counter->kind, &counter->all, &earlier);
        vec_each(series, &counter->by)
            measure_series(draft, counter->kind, series, &earlier);
    }
    table_finish(&earlier);
}

static const struct history_period *measure_period(const struct snapshot *now,
                                                   const struct snapshot *before)
{
    struct draft draft = {0};
    measure_rows(&draft, &now->functions, now, before);
    measure_rows(&draft, &now->spans, now, before);
    vec_each(event, &now->events) {
        struct history_point point = untimed_point(event->id);
        set_rate(&point, event_rate(event, now, before));
        if (tells_something(&point))
            vec_push(&draft.points, point);
    }
    measure_counters(&draft, now, before);
    return draft_finish(&draft, before ? before->elapsed_ns : 0, now->elapsed_ns);
}

/* A quantile of two periods together lies between theirs, which often says more than the band. */
static int64_t joined_quantile_ns(const struct history_band *bands, size_t count, double quantile,
                                  int64_t a_ns, int64_t b_ns)
{
    if (a_ns < 0 || b_ns < 0 || !count)
        return MAX(a_ns, b_ns);
    double rank = 0;
    for (size_t i = 0; i < count; i++)
        rank += bands[i].count * quantile;
    size_t at = 0;
    for (; at + 1 < count && rank > bands[at].count; at++)
        rank -= bands[at].count;
    int64_t low = history_band_floor_ns(bands[at].band);
    int64_t width = history_band_floor_ns(bands[at].band + 1) - low;
    int64_t estimate_ns = low + (int64_t)((double)width * rank / bands[at].count);
    return MIN(MAX(estimate_ns, MIN(a_ns, b_ns)), MAX(a_ns, b_ns));
}

static void join_points(struct draft *draft, const struct history_point *a,
                        const struct history_point *b, double share_of_a)
{
    struct history_point point = {
        .row_id = MAX(a->row_id, b->row_id),
        .rate = (float)(a->rate * share_of_a + b->rate * (1 - share_of_a)),
        .rate_at_least = a->rate_at_least || b->rate_at_least,
        .max_at_least = (a->max_ns > b->max_ns ? a : b)->max_at_least,
        .completed = count_add(a->completed, b->completed),
        .total_ns = count_add(a->total_ns, b->total_ns),
        .max_ns = MAX(a->max_ns, b->max_ns),
    };
    for (size_t i = 0, j = 0; i < a->bands.count || j < b->bands.count;) {
        bool from_a = j == b->bands.count ||
                      (i < a->bands.count && a->bands.items[i].band <= b->bands.items[j].band);
        struct history_band next = from_a ? a->bands.items[i++] : b->bands.items[j++];
        add_to_band(draft, &point, next.band, next.count);
    }
    size_t count = point.bands.count;
    const struct history_band *bands =
        count ? draft->bands.items + draft->bands.count - count : NULL;
    point.p50_ns = joined_quantile_ns(bands, count, 0.5, a->p50_ns, b->p50_ns);
    point.p99_ns = joined_quantile_ns(bands, count, 0.99, a->p99_ns, b->p99_ns);
    vec_push(&draft->points, point);
}

static const struct history_period *join_periods(const struct history_period *a,
                                                 const struct history_period *b)
{
    double share_of_a = (double)(a->to_elapsed_ns - a->from_elapsed_ns) /
                        (double)MAX(b->to_elapsed_ns - a->from_elapsed_ns, 1);
    const struct history_point absent = untimed_point(0);
    struct draft draft = {0};
    for (size_t i = 0, j = 0; i < a->points.count || j < b->points.count;) {
        uint64_t a_id = i < a->points.count ? a->points.items[i].row_id : UINT64_MAX;
        uint64_t b_id = j < b->points.count ? b->points.items[j].row_id : UINT64_MAX;
        const struct history_point *of_a = a_id <= b_id ? &a->points.items[i++] : &absent;
        const struct history_point *of_b = b_id <= a_id ? &b->points.items[j++] : &absent;
        join_points(&draft, of_a, of_b, share_of_a);
    }
    return draft_finish(&draft, a->from_elapsed_ns, b->to_elapsed_ns);
}

static void remove_period(struct periods *periods, size_t index)
{
    arena_release(periods->items[index]->arena);
    periods->count--;
    memmove(periods->items + index, periods->items + index + 1,
            (periods->count - index) * vec_item_size(periods));
}

static bool too_large(const struct periods *periods)
{
    size_t size_bytes = 0;
    vec_each(period, periods)
        size_bytes += (*period)->size_bytes;
    return periods->count > HISTORY_MAX_PERIODS ||
           (periods->count > FEWEST_PERIODS && size_bytes > HISTORY_MAX_BYTES);
}

/* Joins the neighbours that are shortest for their age, so that lengths grow with age. */
static void thin(struct periods *periods, int64_t now_ns)
{
    size_t joinable = periods->count - MIN(RECENT_PERIODS, periods->count / 2);
    size_t best = 0;
    double best_ratio = 0;
    for (size_t i = 0; i + 1 < joinable; i++) {
        int64_t end_ns = periods->items[i + 1]->to_elapsed_ns;
        double ratio =
            (double)(end_ns - periods->items[i]->from_elapsed_ns) / (double)MAX(now_ns - end_ns, 1);
        if (i == 0 || ratio < best_ratio) {
            best = i;
            best_ratio = ratio;
        }
    }
    const struct history_period *joined =
        join_periods(periods->items[best], periods->items[best + 1]);
    remove_period(periods, best + 1);
    arena_release(periods->items[best]->arena);
    periods->items[best] = joined;
}

void history_extend(struct snapshot *now, const struct snapshot *before)
{
    struct periods periods = {0};
    if (before && before->history) {
        vec_each(period, &before->history->periods) {
            arena_retain((*period)->arena);
            vec_push(&periods, *period);
        }
    }
    if (now->elapsed_ns > (before ? before->elapsed_ns : 0))
        vec_push(&periods, measure_period(now, before));

    /* At a long interval the recent periods reach back further than the hour. */
    while (periods.count > FEWEST_PERIODS &&
           periods.items[0]->to_elapsed_ns <= now->elapsed_ns - KEPT_NS &&
           (periods.count > RECENT_PERIODS || too_large(&periods)))
        remove_period(&periods, 0);
    while (too_large(&periods))
        thin(&periods, now->elapsed_ns);

    struct history *history = arena_new(now->arena, struct history, 1);
    history->periods.items = arena_copy_vec(now->arena, &periods);
    history->periods.count = periods.count;
    now->history = history;
    vec_each(period, &periods) {
        arena_keep(now->arena, (*period)->arena);
        arena_release((*period)->arena);
    }
    vec_finish(&periods);
}
