#include "snapshot/diff.h"

#include "base/vec.h"
#include "snapshot/identity.h"
#include "snapshot/stats.h"

#include <math.h>

struct candidate {
    struct identity identity;
    const struct row *row;
    bool is_new;
};

struct candidates VEC_OF(struct candidate);

/* At least 30 calls, and at least five above a percentile. */
static const struct {
    const char *name;
    int64_t calls_needed;
} measures[MEASURE_COUNT] = {
    [MEASURE_RATE] = {"rate", 30}, [MEASURE_MEAN] = {"mean", 30}, [MEASURE_P50] = {"p50", 30},
    [MEASURE_P90] = {"p90", 50},   [MEASURE_P99] = {"p99", 500},  [MEASURE_MAX] = {"max", 30},
};

const char *measure_name(enum measure measure)
{
    return measures[measure].name;
}

int64_t measure_calls_needed(enum measure measure)
{
    return measures[measure].calls_needed;
}

double diff_change(const struct diff_entry *entry, enum measure measure)
{
    double old = entry->old.values[measure];
    double new = entry->new.values[measure];
    if (old < 0 || new < 0)
        return NAN;
    if (measure == MEASURE_RATE && (entry->old.accuracy[measure] == ACCURACY_AT_LEAST ||
                                    entry->new.accuracy[measure] == ACCURACY_AT_LEAST))
        return NAN;
    if (old == 0)
        return new == 0 ? 0 : INFINITY;
    return (new - old) / old;
}

int64_t diff_support(const struct diff_entry *entry, enum measure measure)
{
    /* No long call is missed, so a maximum is of the unseen calls too. */
    if (measure == MEASURE_MAX)
        return MIN(entry->old.known_calls, entry->new.known_calls);
    return measure == MEASURE_RATE ? MIN(entry->old.calls, entry->new.calls)
                                   : MIN(entry->old.completed, entry->new.completed);
}

static void add_candidates(struct candidates *all, const struct snapshot *snapshot, bool is_new)
{
    vec_each(row, &snapshot->functions)
        vec_push(all, (struct candidate){row_identity(row, snapshot), row, is_new});
    vec_each(row, &snapshot->spans)
        vec_push(all, (struct candidate){row_identity(row, snapshot), row, is_new});
}

static int compare_candidates(const void *a, const void *b, void *executables_match)
{
    const struct candidate *first = a;
    const struct candidate *second = b;
    int order = identity_compare(&first->identity, &second->identity, *(bool *)executables_match);
    order = order ? order : COMPARE(first->is_new, second->is_new);
    return order ? order : COMPARE(first->row->id, second->row->id);
}

/* In halves, so that very many rows of one name take no quadratic time. */
static struct figures add_up(struct arena *arena, const struct candidate *items, size_t count)
{
    if (count == 1)
        return items->row->figures;
    struct figures first = add_up(arena, items, count / 2);
    struct figures second = add_up(arena, items + count / 2, count - count / 2);
    return figures_add(arena, &first, &second);
}

static struct diff_side measure_side(const struct snapshot *snapshot, const struct candidate *items,
                                     size_t count)
{
    struct diff_side side = {.values = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN}};
    if (!count)
        return side;
    struct arena *scratch = arena_create();
    struct figures sum = add_up(scratch, items, count);
    side.row = items->row;
    side.calls = sum.calls;
    side.completed = sum.completed;
    side.total_ns = sum.total_ns;
    side.known_calls = MAX(sum.completed, 0);
    struct estimate rate = estimate_exact(UNKNOWN);
    int64_t found_max_ns = UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        const struct row *row = items[i].row;
        struct figures found = row_found_since(row, NULL);
        rate = estimate_add(rate, row_rate(row, snapshot, NULL));
        found_max_ns = MAX(found_max_ns, found.max_ns);
        side.found_ns = count_add(side.found_ns, found.total_ns);
        side.known_calls = count_add(side.known_calls, MAX(row->unseen.least, found.completed));
        side.sampled |= row_is_sampled(row);
        side.count_accuracy = accuracy_worst(side.count_accuracy, row->count_accuracy);
    }
    side.values[MEASURE_RATE] = estimate_shown(rate);
    side.accuracy[MEASURE_RATE] = estimate_accuracy(rate);
    side.values[MEASURE_MEAN] = (double)figures_mean_ns(&sum);
    side.values[MEASURE_P50] = (double)figures_quantile_ns(&sum, 0.5);
    side.values[MEASURE_P90] = (double)figures_quantile_ns(&sum, 0.9);
    side.values[MEASURE_P99] = (double)figures_quantile_ns(&sum, 0.99);
    int64_t timed_max_ns = sum.completed == 0 ? UNKNOWN : sum.max_ns;
    side.values[MEASURE_MAX] = (double)MAX(timed_max_ns, found_max_ns);
    side.accuracy[MEASURE_MAX] = accuracy_of_bound(found_max_ns > timed_max_ns);
    arena_release(scratch);
    return side;
}

static double weight(const struct diff_entry *entry)
{
    double found_ns = fabs((double)entry->new.found_ns - (double)entry->old.found_ns);
    if (isnan(diff_change(entry, MEASURE_MEAN)))
        return found_ns + (double)MAX(MAX(entry->old.total_ns, entry->new.total_ns), 0);
    return found_ns + fabs(entry->new.values[MEASURE_MEAN] - entry->old.values[MEASURE_MEAN]) *
                          (double)entry->new.completed;
}

static int weightiest_first(const void *a, const void *b)
{
    const struct diff_entry *first = a;
    const struct diff_entry *second = b;
    int order = COMPARE(weight(second), weight(first));
    order = order ? order
                  : COMPARE(first->new.row ? first->new.row->id : 0,
                            second->new.row ? second->new.row->id : 0);
    return order ? order
                 : COMPARE(first->old.row ? first->old.row->id : 0,
                           second->old.row ? second->old.row->id : 0);
}

struct diff *diff_create(const struct snapshot *old, const struct snapshot *new)
{
    struct candidates all = {0};
    add_candidates(&all, old, false);
    add_candidates(&all, new, true);
    bool has_executable[2] = {false, false};
    vec_each(candidate, &all)
        has_executable[candidate->is_new] |= candidate->identity.in_executable;
    bool executables_match = has_executable[0] && has_executable[1];
    if (all.count)
        qsort_r(all.items, all.count, sizeof *all.items, compare_candidates, &executables_match);

    VEC(struct diff_entry) entries = {0};
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        const struct candidate *first = &all.items[start];
        size_t olds = 0;
        for (; end < all.count &&
               !identity_compare(&first->identity, &all.items[end].identity, executables_match);
             end++)
            olds += !all.items[end].is_new;
        const struct row *named = first[olds < end - start ? olds : 0].row;
        vec_push(&entries,
                 (struct diff_entry){named->name, named->module, first->identity.is_span,
                                     measure_side(old, first, olds),
                                     measure_side(new, first + olds, end - start - olds)});
    }
    vec_sort(&entries, weightiest_first);

    struct arena *arena = arena_create();
    struct diff *diff = arena_new(arena, struct diff, 1);
    *diff = (struct diff){arena, {arena_copy_vec(arena, &entries), entries.count}};
    vec_finish(&entries);
    vec_finish(&all);
    return diff;
}

void diff_destroy(struct diff *diff)
{
    if (diff)
        arena_release(diff->arena);
}
