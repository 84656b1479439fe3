#include "snapshot/merge_rows.h"

#include "base/vec.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"

#include <string.h>

enum {
    TEXTS_KEPT = 32,
    SPLITS_KEPT = 1024,
    CALLERS_KEPT = 256,
    SAMPLES_KEPT = 20,
};

typedef int comparison(const void *a, const void *b);

static void *sort_together(struct arena *arena, struct any_list a, struct any_list b, size_t size,
                           comparison *compare)
{
    char *items = arena_alloc(arena, a.count + b.count, size);
    if (a.count)
        memcpy(items, a.items, a.count * size);
    if (b.count)
        memcpy(items + a.count * size, b.items, b.count * size);
    qsort(items, a.count + b.count, size, compare);
    return items;
}

#define ANY(list) ((struct any_list){(list).items, (list).count})
#define SORT_TOGETHER(arena, a, b, compare) \
    sort_together(arena, ANY(a), ANY(b), vec_item_size(&(a)), compare)

/* NULL loses to any text. */
static const char *least(const char *a, const char *b)
{
    return !a || (b && strcmp(b, a) < 0) ? b : a;
}

static bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct texts texts_add(struct arena *arena, struct texts a, struct texts b)
{
    const char **items = SORT_TOGETHER(arena, a, b, compare_texts);
    size_t count = 0;
    for (size_t i = 0; i < a.count + b.count && count < TEXTS_KEPT; i++) {
        if (!count || !same(items[count - 1], items[i]))
            items[count++] = items[i];
    }
    return (struct texts){items, count};
}

static int longest_first(const void *a, const void *b)
{
    const struct slow_call *first = *(const struct slow_call *const *)a;
    const struct slow_call *second = *(const struct slow_call *const *)b;
    int order = COMPARE(second->duration_ns, first->duration_ns);
    return order ? order : shape_compare(&slow_call_shape, first, second);
}

static struct slow_calls slow_calls_add(struct arena *arena, struct slow_calls a,
                                        struct slow_calls b, const char *origin)
{
    const struct slow_call **marked = arena_new(arena, const struct slow_call *, b.count);
    for (size_t i = 0; i < b.count; i++) {
        struct slow_call *call = arena_copy(arena, b.items[i], 1, sizeof *call);
        call->origin = call->origin ? call->origin : origin;
        marked[i] = call;
    }
    b.items = marked;
    return (struct slow_calls){SORT_TOGETHER(arena, a, b, longest_first),
                               MIN(a.count + b.count, SLOWEST_KEPT)};
}

static int compare_splits(const void *a, const void *b)
{
    return split_compare(a, b);
}

/* The values past the limit, in their sorted order, join the others. */
static struct any_list splits_add(struct arena *arena, struct any_list a, struct any_list b)
{
    struct split *items = sort_together(arena, a, b, sizeof *items, compare_splits);
    size_t count = 0;
    for (size_t i = 0; i < a.count + b.count; i++) {
        struct split next = items[i];
        if (count >= SPLITS_KEPT && split_compare(&items[count - 1], &next) != 0)
            next = (struct split){.other = true, .figures = next.figures};
        if (count && split_compare(&items[count - 1], &next) == 0)
            items[count - 1].figures = figures_add(arena, &items[count - 1].figures, &next.figures);
        else
            items[count++] = next;
    }
    return (struct any_list){items, count};
}

/* Splits by different fields cannot be added: those of the first field by name are kept. */
#define ADD_SPLITS(arena, sum, a, b)                                                     \
    do {                                                                                 \
        const struct any_list none = {0};                                                \
        (sum).by_field = least((a)->by_field, (b)->by_field);                            \
        struct any_list splits =                                                         \
            splits_add(arena, same((a)->by_field, (sum).by_field) ? ANY((a)->by) : none, \
                       same((b)->by_field, (sum).by_field) ? ANY((b)->by) : none);       \
        (sum).by.items = splits.items;                                                   \
        (sum).by.count = splits.count;                                                   \
    } while (0)

static int compare_callers(const void *a, const void *b)
{
    return shape_compare(&frame_shape, ((const struct caller *)a)->frame,
                         ((const struct caller *)b)->frame);
}

static void add_callers(struct arena *arena, struct row *sum, const struct row *a,
                        const struct row *b)
{
    struct caller *items = SORT_TOGETHER(arena, a->callers, b->callers, compare_callers);
    size_t count = 0;
    for (size_t i = 0; i < a->callers.count + b->callers.count; i++) {
        if (count && compare_callers(&items[count - 1], &items[i]) == 0)
            items[count - 1].calls = count_add(items[count - 1].calls, items[i].calls);
        else
            items[count++] = items[i];
    }
    sum->callers.items = items;
    sum->callers.count = MIN(count, CALLERS_KEPT);
}

static int compare_exception_types(const void *a, const void *b)
{
    return strcmp(((const struct exception_count *)a)->type,
                  ((const struct exception_count *)b)->type);
}

static int compare_exception_counts(const void *a, const void *b)
{
    int order = COMPARE(((const struct exception_count *)b)->count,
                        ((const struct exception_count *)a)->count);
    return order ? order : compare_exception_types(a, b);
}

static void add_exceptions(struct arena *arena, struct row *sum, const struct row *a,
                           const struct row *b)
{
    struct exception_count *items =
        SORT_TOGETHER(arena, a->exceptions, b->exceptions, compare_exception_types);
    size_t count = 0;
    for (size_t i = 0; i < a->exceptions.count + b->exceptions.count; i++) {
        if (count && compare_exception_types(&items[count - 1], &items[i]) == 0)
            items[count - 1].count = count_add(items[count - 1].count, items[i].count);
        else
            items[count++] = items[i];
    }
    if (count)
        qsort(items, count, sizeof *items, compare_exception_counts);
    sum->exceptions.items = items;
    sum->exceptions.count = count;
}

static void add_steps(struct arena *arena, struct row *sum, const struct row *a)
{
    struct step *steps = arena_copy_vec(arena, &sum->steps);
    for (size_t i = 0; i < MIN(a->steps.count, sum->steps.count); i++) {
        steps[i].figures = figures_add(arena, &steps[i].figures, &a->steps.items[i].figures);
        steps[i].since_start_total_ns =
            count_add(steps[i].since_start_total_ns, a->steps.items[i].since_start_total_ns);
    }
    sum->steps.items = steps;
}

static enum row_state state_add(enum row_state a, enum row_state b)
{
    return a == ROW_SAMPLED || b == ROW_SAMPLED ? ROW_SAMPLED : MIN(a, b);
}

/* A file that does not say how long a row was probed had it probed throughout. */
static int64_t probed_or_elapsed(int64_t probed_ns, enum row_state state, int64_t elapsed_ns)
{
    return probed_ns > 0 || (probed_ns == 0 && state != ROW_LIVE) ? probed_ns : elapsed_ns;
}

static struct unseen unseen_add(struct unseen a, struct unseen b)
{
    return (struct unseen){count_add(a.least, b.least), count_add(a.most, b.most),
                           count_add(a.bounded_ns, b.bounded_ns), count_add(a.likely, b.likely),
                           count_add(a.likely_ns, b.likely_ns)};
}

/* One run's bounded time must not stand in for another's. */
static struct unseen unseen_within(struct unseen unseen, int64_t skipped_ns)
{
    unseen.bounded_ns = MIN(unseen.bounded_ns, skipped_ns);
    unseen.likely_ns = MIN(unseen.likely_ns, skipped_ns);
    return unseen;
}

static const char *filters_add(const char *a, const char *b)
{
    return a == b || same(a, b) ? a : "(not the same in all runs)";
}

/* A value that one run lists can be among the others of the next. */
static int64_t merged_split_error(const struct split *splits, size_t count)
{
    return split_find(splits, count, &(struct split){.other = true}) ? UNKNOWN : 0;
}

static int64_t whole_ns(double ns)
{
    return ns < 0 ? UNKNOWN : (int64_t)MIN(ns, 9e18);
}

static struct merged_time time_of(const struct row *row, const struct snapshot *snapshot)
{
    if (!row_is_sampled(row))
        return (struct merged_time){MAX(row->figures.total_ns, 0), MAX(row->figures.total_ns, 0)};
    if (row->merged_time.least_ns > 0)
        return row->merged_time;
    struct estimate time_ns = row_sampling(row, snapshot, NULL).time_ns;
    return (struct merged_time){MAX(whole_ns(time_ns.low), 0), whole_ns(time_ns.value)};
}

struct row row_add(struct arena *arena, const struct row *a, const struct row *b,
                   const struct snapshot *snapshot, const char *origin)
{
    struct row sum = *b;
    sum.probed_ns = probed_or_elapsed(b->probed_ns, b->state, snapshot->elapsed_ns);
    sum.skipped_ns = MAX(b->skipped_ns, 0);
    sum.unseen = unseen_within(b->unseen, sum.skipped_ns);
    sum.merged_time = time_of(b, snapshot);
    sum.less_probes = NULL;
    sum.recent.count = sum.plan.count = 0;
    if (a) {
        sum.name = least(a->name, b->name);
        sum.symbol = least(a->symbol, b->symbol);
        sum.module = least(a->module, b->module);
        sum.category = least(a->category, b->category);
        sum.address = a->address == b->address ? a->address : 0;
        sum.file = same(a->file, b->file) ? a->file : NULL;
        sum.line = a->line == b->line && sum.file ? a->line : 0;
        sum.state = state_add(a->state, b->state);
        sum.count_accuracy = accuracy_worst(a->count_accuracy, b->count_accuracy);
        sum.probed_ns = count_add(a->probed_ns, sum.probed_ns);
        sum.skipped_ns = count_add(a->skipped_ns, sum.skipped_ns);
        sum.figures = figures_add(arena, &a->figures, &b->figures);
        sum.unseen = unseen_add(a->unseen, sum.unseen);
        sum.found = figures_add(arena, &a->found, &b->found);
        sum.merged_time.least_ns = count_add(a->merged_time.least_ns, sum.merged_time.least_ns);
        sum.merged_time.estimate_ns =
            count_add(a->merged_time.estimate_ns, sum.merged_time.estimate_ns);
        sum.nested_ns = count_add(a->nested_ns, b->nested_ns);
        sum.cost_ns = count_add(a->cost_ns, b->cost_ns);
        sum.stuck_after_ns = MAX(a->stuck_after_ns, b->stuck_after_ns);
        sum.hides_earlier_calls |= a->hides_earlier_calls;
        sum.has_unprobed_callees |= a->has_unprobed_callees;
        sum.where = filters_add(a->where, b->where);
        sum.filtered = count_add(a->filtered, b->filtered);
        add_steps(arena, &sum, a);
    }
    static const struct row nothing;
    a = a ? a : &nothing;
    sum.slowest = slow_calls_add(arena, a->slowest, b->slowest, origin);
    ADD_SPLITS(arena, sum, a, b);
    sum.by_error_ns = merged_split_error(sum.by.items, sum.by.count);
    add_callers(arena, &sum, a, b);
    add_exceptions(arena, &sum, a, b);
    TEXTS_ADD(arena, sum.notes, a->notes, b->notes);
    return sum;
}

static int newest_first(const void *a, const void *b)
{
    const struct event_sample *first = *(const struct event_sample *const *)a;
    const struct event_sample *second = *(const struct event_sample *const *)b;
    int order = COMPARE(second->at_ns, first->at_ns);
    return order ? order : shape_compare(&event_sample_shape, first, second);
}

struct event event_add(struct arena *arena, const struct event *a, const struct event *b,
                       int64_t elapsed_ns)
{
    struct event sum = *b;
    sum.probed_ns = probed_or_elapsed(b->probed_ns, b->state, elapsed_ns);
    sum.skipped_ns = MAX(b->skipped_ns, 0);
    sum.unseen = unseen_within(b->unseen, sum.skipped_ns);
    if (!b->measured_field)
        sum.distribution = (struct figures){0};
    if (a) {
        sum.name = least(a->name, b->name);
        sum.module = least(a->module, b->module);
        sum.category = least(a->category, b->category);
        sum.level = least(a->level, b->level);
        sum.state = state_add(a->state, b->state);
        sum.count_accuracy = accuracy_worst(a->count_accuracy, b->count_accuracy);
        sum.probed_ns = count_add(a->probed_ns, sum.probed_ns);
        sum.skipped_ns = count_add(a->skipped_ns, sum.skipped_ns);
        sum.unseen = unseen_add(a->unseen, sum.unseen);
        sum.count = count_add(a->count, b->count);
        sum.where = filters_add(a->where, b->where);
        sum.filtered = count_add(a->filtered, b->filtered);
        sum.measured_field = least(a->measured_field, b->measured_field);
        if (same(a->measured_field, b->measured_field))
            sum.distribution = figures_add(arena, &a->distribution, &b->distribution);
        else if (same(a->measured_field, sum.measured_field))
            sum.distribution = a->distribution;
    }
    static const struct event nothing;
    a = a ? a : &nothing;
    ADD_SPLITS(arena, sum, a, b);
    sum.by_error = merged_split_error(sum.by.items, sum.by.count);
    sum.recent.items = SORT_TOGETHER(arena, a->recent, b->recent, newest_first);
    sum.recent.count = MIN(a->recent.count + b->recent.count, SAMPLES_KEPT);
    TEXTS_ADD(arena, sum.keywords, a->keywords, b->keywords);
    TEXTS_ADD(arena, sum.notes, a->notes, b->notes);
    return sum;
}

static bool figures_fit(const struct figures *figures)
{
    int64_t in_buckets = 0;
    vec_each(bucket, &figures->histogram)
        in_buckets = count_add(in_buckets, bucket->count);
    return in_buckets < INT64_MAX && figures->calls < INT64_MAX && figures->completed < INT64_MAX &&
           figures->total_ns < INT64_MAX && figures->self_ns < INT64_MAX;
}

bool row_fits(const struct row *row)
{
    bool fits =
        figures_fit(&row->figures) && figures_fit(&row->found) && row->unseen.most < INT64_MAX;
    vec_each(split, &row->by)
        fits = fits && figures_fit(&split->figures);
    vec_each(step, &row->steps)
        fits = fits && figures_fit(&step->figures);
    return fits;
}

bool event_fits(const struct event *event)
{
    return event->count < INT64_MAX && event->unseen.most < INT64_MAX &&
           figures_fit(&event->distribution);
}
