#include "snapshot/merge_counters.h"

#include "base/vec.h"
#include "snapshot/counter_stats.h"
#include "snapshot/merge_rows.h"
#include "snapshot/stats.h"

#include <math.h>
#include <string.h>

struct counter_sum {
    struct counter counter; /* without `by` */
    VEC(struct counter_series *) by;
};

static void add_series(enum counter_kind kind, struct counter_series *sum,
                       const struct counter_series *more)
{
    sum->measured_ns = count_add(sum->measured_ns, more->measured_ns);
    sum->count += more->count;
    sum->sum += more->sum;
    sum->min = fmin(sum->min, more->min);
    sum->max = fmax(sum->max, more->max);
    if (kind == COUNTER_TOTAL)
        sum->value += more->value;
    else
        sum->value = sum->count > 0 ? sum->sum / sum->count : NAN;
}

/* Of two texts, the same one in any order of files. */
static const char *chosen_text(struct arena *arena, const char *kept, const char *other)
{
    return kept && strcmp(kept, other) >= 0 ? kept : arena_strdup(arena, other);
}

static void add_notes(struct arena *arena, struct counter *sum, const struct counter *more)
{
    if (!more->notes.count)
        return;
    TEXTS_ADD(arena, sum->notes, sum->notes, more->notes);
    for (size_t i = 0; i < sum->notes.count; i++)
        ((const char **)sum->notes.items)[i] = arena_strdup(arena, sum->notes.items[i]);
}

static void add_tagged(struct counter_sums *sums, struct counter_sum *sum, uint64_t key,
                       const struct counter_series *more)
{
    key = hash_text(key, more->tags);
    struct counter_series *series = table_get(&sums->series, key);
    if (!series) {
        series = arena_new(sums->arena, struct counter_series, 1);
        *series = series_empty(sum->counter.kind, 0, arena_strdup(sums->arena, more->tags));
        table_put(&sums->series, key, series);
        vec_push(&sum->by, series);
    }
    add_series(sum->counter.kind, series, more);
}

void counter_sums_add(struct counter_sums *sums, const struct snapshot *snapshot)
{
    if (!sums->arena)
        sums->arena = arena_create();
    vec_each(more, &snapshot->counters) {
        uint64_t key = hash_text(hash_text(hash_number(0, more->kind), more->name), more->unit);
        struct counter_sum *sum = table_get_or_add(&sums->counters, key, sizeof *sum);
        struct counter *counter = &sum->counter;
        if (!counter->name)
            *counter = (struct counter){arena_strdup(sums->arena, more->name), more->kind,
                                        arena_strdup(sums->arena, more->unit),
                                        .all = series_empty(more->kind, 0, "")};
        counter->description = chosen_text(sums->arena, counter->description, more->description);
        add_notes(sums->arena, counter, more);
        add_series(more->kind, &counter->all, &more->all);
        vec_each(series, &more->by)
            add_tagged(sums, sum, key, series);
    }
}

static int by_name(const void *a, const void *b)
{
    const struct counter *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    order = order ? order : COMPARE(first->kind, second->kind);
    return order ? order : strcmp(first->unit, second->unit);
}

static int by_tags(const void *a, const void *b)
{
    return strcmp(((const struct counter_series *)a)->tags,
                  ((const struct counter_series *)b)->tags);
}

/* The tags of one run may be missing from another, where they had a rate of 0 all along. */
static struct counter finished(struct arena *arena, const struct counter_sum *sum)
{
    struct counter counter = sum->counter;
    struct counter_series *by = arena_new(arena, struct counter_series, sum->by.count);
    for (size_t i = 0; i < sum->by.count; i++) {
        by[i] = *sum->by.items[i];
        by[i].measured_ns = counter.all.measured_ns;
    }
    qsort(by, sum->by.count, sizeof *by, by_tags);
    counter.by.items = by;
    counter.by.count = sum->by.count;
    return counter;
}

void counter_sums_put(const struct counter_sums *sums, struct snapshot *result, uint32_t first_id)
{
    if (!sums->counters.count)
        return;
    arena_keep(result->arena, sums->arena);
    struct counter *counters = arena_new(result->arena, struct counter, sums->counters.count);
    size_t count = 0;
    table_each(entry, &sums->counters)
        counters[count++] = finished(result->arena, entry->value);
    qsort(counters, count, sizeof *counters, by_name);
    for (size_t i = 0; i < count; i++) {
        counters[i].all.id = first_id++;
        for (size_t j = 0; j < counters[i].by.count; j++)
            ((struct counter_series *)counters[i].by.items)[j].id = first_id++;
    }
    result->counters.items = counters;
    result->counters.count = count;
}

void counter_sums_finish(struct counter_sums *sums)
{
    table_each(entry, &sums->counters)
        vec_finish(&((struct counter_sum *)entry->value)->by);
    table_finish_freeing(&sums->counters);
    table_finish(&sums->series);
    arena_release(sums->arena);
}
