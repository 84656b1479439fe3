#include "collectors/runtimes/dotnet/counter_tallies.h"

#include "base/clock.h"
#include "snapshot/counter_stats.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_ID = 1 << 30, /* above those of rows */
    MOST_COUNTERS = 2048,
    MOST_SERIES = 8192,
};

struct tallied_series {
    struct counter_series series;
    int reporter;
    bool is_pending;
    struct counter_reading pending;
};

struct counter_reading counter_reading_of(double amount)
{
    return (struct counter_reading){amount, NAN, NAN, NAN, NAN, NAN, NAN};
}

struct counter_tally *counter_tallies_get(struct counter_tallies *tallies,
                                          const struct counter *like)
{
    struct counter_tally *tally = table_get(&tallies->by_name, hash_text(0, like->name));
    tallies->has_overflowed |= !tally && tallies->all.count == MOST_COUNTERS;
    if (tally || tallies->all.count == MOST_COUNTERS)
        return tally;
    if (!tallies->arena)
        tallies->arena = arena_create();
    struct arena *arena = tallies->arena;
    tally = arena_new(arena, struct counter_tally, 1);
    tally->counter = (struct counter){
        .name = arena_strdup(arena, like->name),
        .kind = like->kind,
        .unit = arena_strdup(arena, like->unit),
        .description = arena_strdup(arena, like->description),
        .all = series_empty(like->kind, FIRST_ID + tallies->ids_used++, ""),
    };
    table_put(&tallies->by_name, hash_text(0, like->name), tally);
    vec_push(&tallies->all, tally);
    return tally;
}

void counter_tally_make_histogram(struct counter_tally *tally)
{
    struct counter_series *all = &tally->counter.all;
    tally->counter.kind = COUNTER_HISTOGRAM;
    all->value = all->count > 0 ? all->sum / all->count : NAN;
}

void counter_tally_note(struct counter_tallies *tallies, struct counter_tally *tally,
                        const char *note)
{
    struct counter *counter = &tally->counter;
    vec_each(known, &counter->notes)
        if (*known == note)
            return;
    const char **notes = arena_new(tallies->arena, const char *, counter->notes.count + 1);
    for (size_t i = 0; i < counter->notes.count; i++)
        notes[i] = counter->notes.items[i];
    notes[counter->notes.count++] = note;
    counter->notes.items = notes;
}

static struct tallied_series *series_for(struct counter_tallies *tallies,
                                         struct counter_tally *tally, const char *tags)
{
    uint64_t key = hash_text(hash_number(0, tally->counter.all.id), tags);
    struct tallied_series *tallied = table_get(&tallies->series, key);
    if (tallied || tallies->series.count == MOST_SERIES)
        return tallied;
    tallied = arena_new(tallies->arena, struct tallied_series, 1);
    tallied->series = series_empty(tally->counter.kind, FIRST_ID + tallies->ids_used++,
                                   arena_strdup(tallies->arena, tags));
    table_put(&tallies->series, key, tallied);
    vec_push(&tally->series, tallied);
    return tallied;
}

void counter_tally_read(struct counter_tallies *tallies, struct counter_tally *tally, int reporter,
                        const char *tags, struct counter_reading reading)
{
    if (!isfinite(reading.amount))
        return;
    struct tallied_series *tallied = series_for(tallies, tally, tags);
    if (!tallied) {
        counter_tally_note(tallies, tally, "there were too many sets of tags: some are left out");
        return;
    }
    /* A process may have several instruments of one name. */
    if (tallied->is_pending && (tally->counter.kind != COUNTER_GAUGE || tally->adds_up)) {
        reading.amount += tallied->pending.amount;
        reading.count += tallied->pending.count;
    }
    tallied->reporter = reporter;
    tallied->is_pending = true;
    tallied->pending = reading;
}

static void add_reading(enum counter_kind kind, struct counter_series *series,
                        struct counter_reading reading, int64_t length_ns)
{
    double seconds = (double)length_ns / NS_PER_S;
    if (kind == COUNTER_TOTAL) {
        series->value += reading.amount;
        series->last_rate = reading.amount / seconds;
        return;
    }
    if (kind == COUNTER_GAUGE) {
        series->value = reading.min = reading.max = reading.amount;
        reading.count = !isnan(reading.amount);
    } else {
        series->last_rate = reading.count / seconds;
    }
    if (!(reading.count > 0))
        return;
    series->count += reading.count;
    series->sum += reading.amount;
    series->min = fmin(series->min, reading.min);
    series->max = fmax(series->max, reading.max);
    series->p50 = reading.p50;
    series->p95 = reading.p95;
    series->p99 = reading.p99;
    if (kind == COUNTER_HISTOGRAM)
        series->value = series->sum / series->count;
}

/* Percentiles cannot be added, so the sum has them only if one series had measurements. */
static void add_to_sum(struct counter_reading *sum, struct counter_reading reading)
{
    if (!(reading.count > 0)) {
        sum->amount += reading.amount;
        return;
    }
    struct counter_reading both = counter_reading_of(sum->amount + reading.amount);
    both.count = sum->count + reading.count;
    both.min = fmin(sum->min, reading.min);
    both.max = fmax(sum->max, reading.max);
    *sum = sum->count > 0 ? both : reading;
}

static double gauge_sum(const struct counter_tally *tally)
{
    double sum = 0;
    size_t known = 0;
    vec_each(tallied, &tally->series) {
        double value = (*tallied)->series.value;
        known += !isnan(value);
        sum += isnan(value) ? 0 : value;
    }
    return tally->adds_up || known == 1 ? sum : NAN;
}

void counter_tally_end_report(struct counter_tally *tally, int reporter, int64_t end_ns,
                              int64_t length_ns)
{
    if (tally->skips_report) {
        tally->skips_report = false;
        return;
    }
    enum counter_kind kind = tally->counter.kind;
    struct counter_reading nothing = counter_reading_of(kind == COUNTER_GAUGE ? NAN : 0);
    nothing.count = 0;
    struct counter_reading sum = nothing;
    bool is_shared = tally->last_reporter && tally->last_reporter != reporter;
    tally->last_reporter = reporter;
    vec_each(item, &tally->series) {
        struct tallied_series *tallied = *item;
        is_shared |= tallied->reporter != reporter;
        if (tallied->reporter != reporter)
            continue;
        struct counter_reading reading = tallied->is_pending ? tallied->pending : nothing;
        add_reading(kind, &tallied->series, reading, length_ns);
        add_to_sum(&sum, reading);
        tallied->is_pending = false;
    }
    if (kind == COUNTER_GAUGE)
        sum = counter_reading_of(gauge_sum(tally));
    struct counter_series *all = &tally->counter.all;
    add_reading(kind, all, sum, length_ns);
    /* The reports of several processes cover the same time. */
    all->measured_ns +=
        is_shared ? MIN(length_ns, MAX(end_ns - tally->covered_to_ns, 0)) : length_ns;
    tally->covered_to_ns = MAX(tally->covered_to_ns, end_ns);
}

void counter_tallies_forget(struct counter_tallies *tallies, int reporter)
{
    vec_each(tally, &tallies->all)
        vec_each(tallied, &(*tally)->series)
            if ((*tally)->counter.kind == COUNTER_GAUGE && (*tallied)->reporter == reporter)
                (*tallied)->series.value = NAN;
}

static struct counter counter_of(const struct counter_tally *tally, struct arena *arena)
{
    struct counter counter = tally->counter;
    if (tally->series.count == 1 && !*tally->series.items[0]->series.tags)
        return counter;
    struct counter_series *by = arena_new(arena, struct counter_series, tally->series.count);
    for (size_t i = 0; i < tally->series.count; i++) {
        by[i] = tally->series.items[i]->series;
        by[i].measured_ns = counter.all.measured_ns;
    }
    counter.by.items = by;
    counter.by.count = tally->series.count;
    return counter;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct counter *)a)->name, ((const struct counter *)b)->name);
}

void counter_tallies_collect(const struct counter_tallies *tallies, struct snapshot *snapshot)
{
    if (!tallies->all.count)
        return;
    arena_keep(snapshot->arena, tallies->arena);
    struct counter *counters = arena_new(snapshot->arena, struct counter, tallies->all.count);
    for (size_t i = 0; i < tallies->all.count; i++)
        counters[i] = counter_of(tallies->all.items[i], snapshot->arena);
    qsort(counters, tallies->all.count, sizeof *counters, by_name);
    snapshot->counters.items = counters;
    snapshot->counters.count = tallies->all.count;
    if (tallies->has_overflowed)
        snapshot_add_note(
            snapshot,
            arena_printf(snapshot->arena, "only the first %d counters are read", MOST_COUNTERS));
}

void counter_tallies_finish(struct counter_tallies *tallies)
{
    vec_each(tally, &tallies->all)
        vec_finish(&(*tally)->series);
    vec_finish(&tallies->all);
    table_finish(&tallies->by_name);
    table_finish(&tallies->series);
    arena_release(tallies->arena);
}
