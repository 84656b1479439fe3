#include "snapshot/figures.h"

#include "base/vec.h"

#include <math.h>

int64_t count_add(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return UNKNOWN;
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

int64_t count_since(int64_t now, int64_t before)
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

bool figures_only_counted(const struct figures *figures)
{
    return figures->completed == 0 && figures->untimed > 0;
}
