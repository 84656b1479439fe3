#include "collectors/maps/figures.h"

#include "base/memory.h"

int64_t figures_bucket_start_ns(size_t octave, size_t index)
{
    return (int64_t)(octave ? (PD_SUB_BUCKETS + index) << (octave - 1) : index);
}

static size_t read_buckets(struct maps *maps, struct pd_figures *sums, struct bucket *buckets)
{
    size_t count = 0;
    for (size_t octave = 0; octave < PD_OCTAVES; octave++) {
        uint32_t index = SHARED_LOAD(sums->chunks[octave]);
        struct pd_chunk *chunk = index ? mapped_at(&maps->chunks, index) : NULL;
        for (size_t i = 0; chunk && i < PD_SUB_BUCKETS; i++) {
            int64_t calls = (int64_t)SHARED_LOAD(chunk->counts[i]);
            if (calls)
                buckets[count++] = (struct bucket){figures_bucket_start_ns(octave, i),
                                                   figures_bucket_start_ns(octave, i + 1), calls};
        }
    }
    return count;
}

static int64_t as_signed(uint64_t value)
{
    return (int64_t)MIN(value, (uint64_t)INT64_MAX - 1);
}

struct figures figures_read(struct maps *maps, struct arena *arena, uint32_t index,
                            int64_t most_in_flight)
{
    struct figures figures = {.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    struct pd_figures *sums = index ? mapped_at(&maps->figures, index) : NULL;
    if (!sums || !SHARED_LOAD(sums->calls))
        return figures;
    struct bucket buckets[PD_OCTAVES * PD_SUB_BUCKETS];
    size_t count = 0;
    /* A sum and its buckets agree if no call ended in between, which a few tries mostly bring. */
    for (int tries = 0; tries < 3; tries++) {
        uint64_t before_ns = SHARED_LOAD(sums->total_ns);
        count = read_buckets(maps, sums, buckets);
        figures.total_ns = as_signed(SHARED_LOAD(sums->total_ns));
        if (as_signed(before_ns) == figures.total_ns)
            break;
    }
    for (size_t i = 0; i < count; i++)
        figures.completed += buckets[i].count;
    if (count) {
        figures.self_ns = MAX(figures.total_ns - as_signed(SHARED_LOAD(sums->child_ns)), 0);
        figures.min_ns = as_signed(~SHARED_LOAD(sums->inverted_min_ns));
        figures.max_ns = as_signed(SHARED_LOAD(sums->max_ns));
        /* The very last bucket also takes whatever is beyond it. */
        if (buckets[count - 1].to_ns == figures_bucket_start_ns(PD_OCTAVES - 1, PD_SUB_BUCKETS))
            buckets[count - 1].to_ns = MAX(buckets[count - 1].to_ns, figures.max_ns + 1);
    } else {
        figures.total_ns = 0;
    }
    figures.histogram =
        (struct histogram){arena_copy(arena, buckets, count, sizeof *buckets), count};
    figures.abandoned = (int64_t)SHARED_LOAD(sums->abandoned);
    figures.untimed = (int64_t)SHARED_LOAD(sums->untimed);
    int64_t ended = figures.completed + figures.abandoned + figures.untimed;
    int64_t unended = (int64_t)SHARED_LOAD(sums->calls) - ended;
    figures.in_flight = MIN(MAX(unended, 0), most_in_flight);
    figures.calls = ended + figures.in_flight;
    return figures;
}

static void raise_to(__u64 *place, __u64 value)
{
    __u64 seen = SHARED_LOAD(*place);
    while (seen < value && !__atomic_compare_exchange_n(place, &seen, value, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
}

void figures_record(struct maps *maps, uint32_t index, int64_t duration_ns, int64_t child_ns)
{
    struct pd_figures *sums = mapped_at(&maps->figures, index);
    size_t octave = 0;
    while (octave + 1 < PD_OCTAVES && duration_ns >= figures_bucket_start_ns(octave + 1, 0))
        octave++;
    if (!SHARED_LOAD(sums->chunks[octave]))
        __sync_val_compare_and_swap(&sums->chunks[octave], 0,
                                    (uint32_t)SHARED_ADD(maps->control->last_chunk, 1));
    struct pd_chunk *chunk = mapped_at(&maps->chunks, SHARED_LOAD(sums->chunks[octave]));
    if (!chunk) {
        SHARED_ADD(maps->control->lost[PD_LOST_HISTOGRAM], 1);
        SHARED_ADD(sums->untimed, 1);
        return;
    }
    raise_to(&sums->max_ns, (__u64)duration_ns);
    raise_to(&sums->inverted_min_ns, ~(__u64)duration_ns);
    SHARED_ADD(sums->child_ns, (__u64)MIN(child_ns, duration_ns));
    SHARED_ADD(sums->total_ns, (__u64)duration_ns);
    SHARED_ADD(chunk->counts[(duration_ns >> (octave ? octave - 1 : 0)) % PD_SUB_BUCKETS], 1);
}
