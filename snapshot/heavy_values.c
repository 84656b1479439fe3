#include "snapshot/heavy_values.h"

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/tally.h"
#include "snapshot/value.h"

#include <string.h>

struct tracked {
    struct value value; /* owns its text */
    int64_t missed;     /* at most this much of it came before it was tracked */
    struct tally added;
    struct figures exact;  /* of the list that is being made; see heavy_values_list */
    struct tally unlisted; /* all of its calls, as of the last list that left it out */
    bool is_exact;
};

struct heavy_values {
    struct table by_key;
    int64_t error;
};

struct tracked_list VEC_OF(struct tracked *);

static const struct figures no_figures = {.min_ns = UNKNOWN, .max_ns = UNKNOWN};

struct heavy_values *heavy_values_create(void)
{
    return xcalloc(1, sizeof(struct heavy_values));
}

static void tracked_destroy(struct tracked *tracked)
{
    free((char *)tracked->value.text);
    tally_finish(&tracked->added);
    tally_finish(&tracked->unlisted);
    free(tracked);
}

void heavy_values_destroy(struct heavy_values *values)
{
    if (!values)
        return;
    table_each(entry, &values->by_key)
        tracked_destroy(entry->value);
    table_finish(&values->by_key);
    free(values);
}

/* Two values share a key far less often than memory fails. */
static uint64_t key_of(const struct value *value)
{
    uint64_t seed = hash_number(value->kind, value->cut);
    if (value->kind == VALUE_UNREADABLE)
        return seed;
    return value->kind == VALUE_TEXT ? hash_text(seed, value->text)
                                     : hash_number(seed, value->number);
}

static struct tracked *track(struct heavy_values *values, const struct value *value)
{
    uint64_t key = key_of(value);
    struct tracked *tracked = table_get(&values->by_key, key);
    if (tracked)
        return tracked;
    tracked = xcalloc(1, sizeof *tracked);
    *tracked = (struct tracked){*value, .missed = values->error};
    tracked->added.figures = tracked->exact = tracked->unlisted.figures = no_figures;
    tracked->value.text = value->text ? xstrdup(value->text) : NULL;
    table_put(&values->by_key, key, tracked);
    return tracked;
}

static int64_t known_weight(const struct tracked *tracked)
{
    return count_add(split_weight(&tracked->added.figures), split_weight(&tracked->exact));
}

static int64_t most_weight(const struct tracked *tracked)
{
    return count_add(split_weight(&tracked->added.figures), tracked->missed);
}

static int by_most_weight(const void *a, const void *b)
{
    return COMPARE(most_weight(*(struct tracked *const *)b),
                   most_weight(*(struct tracked *const *)a));
}

static int by_known_weight(const void *a, const void *b)
{
    const struct tracked *left = *(struct tracked *const *)a;
    const struct tracked *right = *(struct tracked *const *)b;
    int order = COMPARE(known_weight(right), known_weight(left));
    return order ? order : value_compare(&left->value, &right->value);
}

static struct tracked_list sorted(const struct heavy_values *values,
                                  int (*compare)(const void *, const void *))
{
    struct tracked_list list = {0};
    table_each(entry, &values->by_key)
        vec_push(&list, entry->value);
    vec_sort(&list, compare);
    return list;
}

static void forget_lighter_half(struct heavy_values *values)
{
    struct tracked_list list = sorted(values, by_most_weight);
    for (size_t i = HEAVY_VALUES_TRACKED / 2; i < list.count; i++) {
        struct tracked *tracked = list.items[i];
        if (tracked->is_exact)
            continue;
        values->error = MAX(values->error, most_weight(tracked));
        tracked_destroy(table_remove(&values->by_key, key_of(&tracked->value)));
    }
    vec_finish(&list);
}

void heavy_values_add(struct heavy_values *values, const struct value *value, int64_t duration_ns,
                      int64_t self_ns)
{
    if (values->by_key.count >= HEAVY_VALUES_TRACKED && !table_get(&values->by_key, key_of(value)))
        forget_lighter_half(values);
    tally_add(&track(values, value)->added, duration_ns, self_ns);
}

int64_t heavy_values_error(const struct heavy_values *values)
{
    return values->error;
}

static void note_unlisted(struct tracked *tracked, struct arena *scratch)
{
    struct tally *unlisted = &tracked->unlisted;
    if (!tracked->is_exact && unlisted->figures.calls == tracked->added.figures.calls)
        return;
    unlisted->figures = figures_add(scratch, &tracked->added.figures, &tracked->exact);
    unlisted->buckets.count = 0;
    vec_each(bucket, &unlisted->figures.histogram)
        vec_push(&unlisted->buckets, *bucket);
    unlisted->figures.histogram.items = unlisted->buckets.items;
}

static struct split split_of(const struct tracked *tracked, struct arena *arena)
{
    struct split split = {
        .value = tracked->value,
        .figures = figures_add(arena, &tracked->added.figures, &tracked->exact),
    };
    split.value.text = arena_strdup(arena, split.value.text);
    if (tracked->unlisted.figures.calls) {
        struct figures unlisted = figures_add(arena, &tracked->unlisted.figures, &no_figures);
        split.unlisted = arena_copy(arena, &unlisted, 1, sizeof unlisted);
    }
    return split;
}

static int by_calls(const void *a, const void *b)
{
    const struct split *left = a;
    const struct split *right = b;
    int order = COMPARE(right->figures.calls, left->figures.calls);
    return order ? order : split_compare(left, right);
}

/* `rest` less the added calls that are listed, with the exact calls that are not. */
static struct figures others_of(const struct tracked_list *list, const struct figures *rest,
                                struct arena *scratch)
{
    struct figures listed = no_figures;
    struct figures all = *rest;
    for (size_t i = 0; i < list->count; i++) {
        if (i < SPLITS_KEPT && list->items[i]->added.figures.calls)
            listed = figures_add(scratch, &listed, &list->items[i]->added.figures);
        else if (i >= SPLITS_KEPT && list->items[i]->is_exact)
            all = figures_add(scratch, &all, &list->items[i]->exact);
    }
    return figures_since(scratch, &all, &listed);
}

struct splits heavy_values_list(struct heavy_values *values, struct splits exact,
                                const struct figures *rest, struct arena *arena)
{
    struct arena *scratch = arena_create();
    table_each(entry, &values->by_key)
        ((struct tracked *)entry->value)->exact = no_figures;
    vec_each(split, &exact) {
        struct tracked *tracked = track(values, &split->value);
        tracked->exact = figures_add(scratch, &tracked->exact, &split->figures);
        tracked->is_exact = true;
    }
    struct tracked_list list = sorted(values, by_known_weight);
    size_t count = MIN(list.count, SPLITS_KEPT);
    struct split *splits = arena_new(arena, struct split, count + 1);
    for (size_t i = 0; i < list.count; i++) {
        if (i < count)
            splits[i] = split_of(list.items[i], arena);
        else
            note_unlisted(list.items[i], scratch);
    }
    qsort(splits, count, sizeof *splits, by_calls);
    struct figures others = others_of(&list, rest, scratch);
    if (others.calls > 0)
        splits[count++] =
            (struct split){.other = true, .figures = figures_add(arena, &others, &no_figures)};
    vec_finish(&list);
    arena_release(scratch);
    return (struct splits){splits, .count = count};
}
