#include "snapshot/tally.h"

#include "snapshot/figures.h"

#include <string.h>

enum {
    SUB_BUCKET_BITS = 5 /* as in the kernel's histograms */
};

void tally_finish(struct tally *tally)
{
    vec_finish(&tally->buckets);
}

static void count_in_bucket(struct tally *tally, int64_t duration_ns)
{
    int top_bit = 63 - __builtin_clzll((uint64_t)duration_ns | 1);
    int64_t width = INT64_C(1) << MAX(top_bit - SUB_BUCKET_BITS, 0);
    struct bucket wanted = {duration_ns & -width, count_add(duration_ns & -width, width), 0};
    size_t place = 0;
    for (size_t end = tally->buckets.count; place < end;) {
        size_t middle = (place + end) / 2;
        if (tally->buckets.items[middle].from_ns < wanted.from_ns)
            place = middle + 1;
        else
            end = middle;
    }
    if (place == tally->buckets.count || tally->buckets.items[place].from_ns != wanted.from_ns) {
        vec_push(&tally->buckets, wanted);
        struct bucket *items = tally->buckets.items;
        memmove(items + place + 1, items + place,
                (tally->buckets.count - 1 - place) * sizeof *items);
        items[place] = wanted;
    }
    tally->buckets.items[place].count++;
    tally->figures.histogram = (struct histogram){tally->buckets.items, tally->buckets.count};
}

void tally_add(struct tally *tally, int64_t duration_ns, int64_t self_ns)
{
    struct figures *figures = &tally->figures;
    figures->calls++;
    if (duration_ns < 0) {
        figures->untimed++;
        return;
    }
    figures->min_ns = figures->completed++ ? MIN(figures->min_ns, duration_ns) : duration_ns;
    figures->max_ns = MAX(figures->max_ns, duration_ns);
    figures->total_ns = count_add(figures->total_ns, duration_ns);
    figures->self_ns = count_add(figures->self_ns, self_ns);
    count_in_bucket(tally, duration_ns);
}

struct figures tally_figures(const struct tally *tally, struct arena *arena)
{
    struct figures figures = tally->figures;
    figures.histogram.items = arena_copy_vec(arena, &tally->buckets);
    return figures;
}
