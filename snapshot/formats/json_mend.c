#include "snapshot/formats/json_mend.h"

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/formats/json.h"
#include "snapshot/stats.h"

#include <math.h>
#include <string.h>

/* The reader made these lists and nobody else has seen them yet, so they may still be changed. */
#define WRITABLE(type, list) ((__typeof__(type) *)(list).items)

/* Items that are in order stay as they are, even if some are equal. */
static void put_in_order(const void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        const char *item = (const char *)items + i * size;
        if (compare(item - size, item) > 0) {
            qsort((void *)items, count, size, compare);
            return;
        }
    }
}

#define PUT_IN_ORDER(list, compare) \
    put_in_order((list).items, (list).count, vec_item_size(&(list)), compare)

static int longest_first(const void *a, const void *b)
{
    return COMPARE((*(const struct slow_call *const *)b)->duration_ns,
                   (*(const struct slow_call *const *)a)->duration_ns);
}

static int oldest_first(const void *a, const void *b)
{
    return COMPARE(((const struct open_call *)b)->age_ns, ((const struct open_call *)a)->age_ns);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct mark *)a)->elapsed_ns, ((const struct mark *)b)->elapsed_ns);
}

/* Rows, events and history points all start with an id. */
static int by_id(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static int64_t stated_count(const json_t *json, const char *key)
{
    int64_t count = UNKNOWN;
    struct reader quiet = {0};
    read_count(&quiet, NULL, json_object_get(json, key), INT64_MAX, &count);
    return count;
}

static int64_t product(int64_t a, int64_t b)
{
    int64_t result = 0;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &result) ? UNKNOWN : result;
}

static void mend_figures(struct figures *figures, const json_t *json)
{
    if (figures->histogram.count && figures->completed <= 0) {
        figures->completed = 0;
        vec_each(bucket, &figures->histogram)
            figures->completed += bucket->count;
    }
    int64_t *parts[] = {&figures->completed, &figures->in_flight, &figures->abandoned,
                        &figures->untimed};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        sum = count_add(sum, MAX(*parts[i], 0));
    for (size_t i = 0; i < COUNT_OF(parts) && sum == figures->calls; i++)
        *parts[i] = MAX(*parts[i], 0);
    if (figures->completed == 0)
        figures->min_ns = figures->max_ns = UNKNOWN;
    else if (figures->total_ns < 0)
        figures->total_ns = product(stated_count(json, "mean_ns"), figures->completed);
}

static void mend_unseen(struct unseen *unseen)
{
    if (unseen->least < 0 || unseen->most < 0 || unseen->bounded_ns < 0)
        *unseen = (struct unseen){.least = MAX(unseen->least, 0), .most = MAX(unseen->least, 0)};
    if (unseen->likely < 0 || unseen->likely_ns < 0)
        unseen->likely = unseen->likely_ns = 0;
}

static void mend_row(struct row *row, const json_t *json)
{
    mend_unseen(&row->unseen);
    if (row->found.completed < 0)
        row->found = (struct figures){0};
    if (json_object_get(json, "timed_max_ns") && row->figures.completed != 0)
        row->figures.max_ns = stated_count(json, "timed_max_ns");
    if (!json_is_string(json_object_get(json, "symbol")))
        row->symbol = row->name;
    if (!json_is_string(json_object_get(json, "category")))
        row->category = row->module;
    if (row->by.count && !row->by_field)
        row->by_field = "value";
    int64_t net_mean_ns = stated_count(json, "net_mean_ns");
    if (!json_object_get(json, "nested_ns") && net_mean_ns >= 0)
        row->nested_ns = product(row_net_mean_ns(row) - net_mean_ns, row->figures.completed);
    PUT_IN_ORDER(row->slowest, longest_first);
    PUT_IN_ORDER(row->recent, longest_first);
}

/* A step that has only a mean: every span that completed went through it. */
static void mend_steps(struct row *span, const json_t *json)
{
    for (size_t i = 0; i < span->steps.count; i++) {
        struct figures *figures = &WRITABLE(struct step, span->steps)[i].figures;
        if (figures->completed >= 0)
            continue;
        figures->completed = span->figures.completed;
        mend_figures(figures, json_array_get(json_object_get(json, "steps"), i));
    }
}

static void mend_event(struct event *event, const json_t *json)
{
    mend_unseen(&event->unseen);
    if (!*event->level)
        event->level = "info";
    if (!json_is_string(json_object_get(json, "category")))
        event->category = event->module;
    if (event->by.count && !event->by_field)
        event->by_field = "value";
    if (event->distribution.calls < 0 && event->distribution.completed < 0)
        event->distribution = (struct figures){.min_ns = UNKNOWN, .max_ns = UNKNOWN};
}

/* With only a value, a gauge or a histogram counts as one reading. */
static void mend_series(enum counter_kind kind, struct counter_series *series)
{
    if (kind == COUNTER_TOTAL)
        return;
    if (isnan(series->count))
        series->count = !isnan(series->value);
    if (isnan(series->sum))
        series->sum = series->count > 0 ? series->value * series->count : 0;
}

static void mend_counter(struct counter *counter)
{
    mend_series(counter->kind, &counter->all);
    for (size_t i = 0; i < counter->by.count; i++)
        mend_series(counter->kind, &WRITABLE(struct counter_series, counter->by)[i]);
}

static struct history_point *listed_point(const struct history_period *period, const json_t *ids,
                                          size_t index)
{
    uint32_t id = (uint32_t)json_integer_value(json_array_get(ids, index));
    return id ? (struct history_point *)history_point(period, id) : NULL;
}

static void mend_period(struct history_period *period, const json_t *json)
{
    PUT_IN_ORDER(period->points, by_id);
    const json_t *rates = json_object_get(json, "rate_at_least");
    const json_t *maxima = json_object_get(json, "max_at_least");
    for (size_t i = 0; i < MAX(json_array_size(rates), json_array_size(maxima)); i++) {
        struct history_point *point = listed_point(period, rates, i);
        if (point)
            point->rate_at_least = true;
        point = listed_point(period, maxima, i);
        if (point)
            point->max_at_least = true;
    }
}

void mend_item(const struct shape *shape, void *item, const json_t *json)
{
    if (shape == &figures_shape)
        mend_figures(item, json);
    else if (shape == &function_shape)
        mend_row(item, json);
    else if (shape == &span_shape)
        mend_steps(item, json);
    else if (shape == &event_shape)
        mend_event(item, json);
    else if (shape == &counter_shape)
        mend_counter(item);
    else if (shape == &period_shape)
        mend_period(item, json);
}

/* Rows without an id, or with one that is taken, get one that nothing else has. */
static void mend_ids(struct snapshot *snapshot)
{
    VEC(uint32_t *) ids = {0};
    for (size_t i = 0; i < snapshot->functions.count; i++)
        vec_push(&ids, &WRITABLE(struct row, snapshot->functions)[i].id);
    for (size_t i = 0; i < snapshot->spans.count; i++)
        vec_push(&ids, &WRITABLE(struct row, snapshot->spans)[i].id);
    for (size_t i = 0; i < snapshot->events.count; i++)
        vec_push(&ids, &WRITABLE(struct event, snapshot->events)[i].id);
    for (size_t i = 0; i < snapshot->counters.count; i++) {
        struct counter *counter = &WRITABLE(struct counter, snapshot->counters)[i];
        vec_push(&ids, &counter->all.id);
        for (size_t j = 0; j < counter->by.count; j++)
            vec_push(&ids, &WRITABLE(struct counter_series, counter->by)[j].id);
    }

    struct table taken = {0};
    vec_each(id, &ids) {
        if (table_get(&taken, **id))
            **id = 0;
        else
            table_put(&taken, **id, *id);
    }
    uint32_t next = 1;
    vec_each(id, &ids) {
        for (; !**id; next++)
            **id = table_get(&taken, next) ? 0 : next;
    }
    table_finish(&taken);
    vec_finish(&ids);
    PUT_IN_ORDER(snapshot->functions, by_id);
    PUT_IN_ORDER(snapshot->spans, by_id);
    PUT_IN_ORDER(snapshot->events, by_id);
}

static void mend_open_calls(struct snapshot *snapshot)
{
    struct table by_name = {0};
    vec_each(row, &snapshot->spans)
        table_put(&by_name, hash_text(0, row->name), (void *)row);
    vec_each(row, &snapshot->functions)
        table_put(&by_name, hash_text(0, row->name), (void *)row);
    PUT_IN_ORDER(snapshot->open_calls, oldest_first);
    for (size_t i = 0; i < snapshot->open_calls.count; i++) {
        struct open_call *call = &WRITABLE(struct open_call, snapshot->open_calls)[i];
        if (!snapshot_row(snapshot, call->row_id)) {
            const struct row *row = table_get(&by_name, hash_text(0, call->function));
            call->row_id = row ? row->id : 0;
        }
        if (!call->id)
            call->id = i + 1;
    }
    table_finish(&by_name);
}

static void mend_threads(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        struct thread *thread = &WRITABLE(struct thread, snapshot->threads)[i];
        size_t kept = 0;
        vec_each(row, &thread->rows) {
            if (snapshot_row(snapshot, row->row_id))
                WRITABLE(struct thread_row, thread->rows)[kept++] = *row;
        }
        thread->rows.count = kept;
    }
}

/* The children of a node whose function is not in the file move up to its parent. */
static bool mend_tree(struct reader *reader, struct snapshot *snapshot)
{
    struct moved {
        int32_t index, depth;
    } *moved = xcalloc(snapshot->tree.count + 1, sizeof *moved);
    int32_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < snapshot->tree.count; i++) {
        const struct place *place = PLACE_KEY(PLACE_INDEX(PLACE_KEY(NULL, "tree"), i), "parent");
        struct tree_node node = snapshot->tree.items[i];
        if (node.parent >= (int32_t)i) {
            ok = reader_fail(reader, place, "must be null or the index of an earlier node");
            break;
        }
        moved[i] = node.parent < 0 ? (struct moved){-1, 0} : moved[node.parent];
        if (!snapshot_row(snapshot, node.row_id))
            continue;
        node.parent = moved[i].index;
        moved[i] = (struct moved){kept, moved[i].depth + 1};
        WRITABLE(struct tree_node, snapshot->tree)[kept++] = node;
        if (moved[i].depth > SNAPSHOT_MAX_TREE_DEPTH)
            ok = reader_fail(reader, place, "the tree is too deep: the limit is %d levels",
                             SNAPSHOT_MAX_TREE_DEPTH);
    }
    snapshot->tree.count = (size_t)kept;
    free(moved);
    return ok;
}

static bool check_history(struct reader *reader, const struct history *history)
{
    int64_t reached_ns = 0;
    for (size_t i = 0; history && i < history->periods.count; i++) {
        const struct history_period *period = history->periods.items[i];
        if (period->from_elapsed_ns < reached_ns ||
            period->to_elapsed_ns <= period->from_elapsed_ns)
            return reader_fail(reader, PLACE_INDEX(PLACE_KEY(NULL, "history"), i),
                               "periods must have a length, ascend and not overlap");
        reached_ns = period->to_elapsed_ns;
    }
    return true;
}

bool mend_snapshot(struct reader *reader, struct snapshot *snapshot)
{
    if (!*snapshot->target.name)
        snapshot->target.name = basename(snapshot->target.executable);
    mend_ids(snapshot);
    mend_open_calls(snapshot);
    mend_threads(snapshot);
    PUT_IN_ORDER(snapshot->marks, earliest_first);
    return mend_tree(reader, snapshot) && check_history(reader, snapshot->history);
}
