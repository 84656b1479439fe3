/* Seeded snapshots for property tests, with awkward names and values. */
#pragma once

#include "base/clock.h"
#include "base/vec.h"
#include "snapshot/history.h"
#include "snapshot/stats.h"

static inline int64_t below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 11) % (uint64_t)limit);
}

/* The live layout: exact below 32 ns, then 32 buckets an octave. */
static inline struct bucket bucket_around(int64_t ns)
{
    int shift = ns < 32 ? 0 : 58 - __builtin_clzll((uint64_t)ns);
    int64_t from_ns = ns >> shift << shift;
    return (struct bucket){from_ns, from_ns + (INT64_C(1) << shift), 1};
}

static inline int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Sorts `times`. */
static inline struct figures figures_of(struct arena *arena, int64_t *times, size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    struct bucket *buckets = arena_new(arena, struct bucket, count);
    struct figures figures = {.calls = (int64_t)count, .completed = (int64_t)count};
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        figures.total_ns += times[i];
        if (used && times[i] < buckets[used - 1].to_ns)
            buckets[used - 1].count++;
        else
            buckets[used++] = bucket_around(times[i]);
    }
    figures.self_ns = figures.total_ns / 2;
    figures.min_ns = count ? times[0] : UNKNOWN;
    figures.max_ns = count ? times[count - 1] : UNKNOWN;
    figures.histogram = (struct histogram){buckets, used};
    return figures;
}

static inline struct figures made_figures(struct arena *arena, uint64_t *seed)
{
    int64_t times[20];
    size_t count = (size_t)below(seed, COUNT_OF(times));
    for (size_t i = 0; i < count; i++)
        times[i] = below(seed, INT64_C(2) << below(seed, 40));
    struct figures figures = figures_of(arena, times, count);
    figures.in_flight = below(seed, 2);
    figures.untimed = below(seed, 2);
    figures.calls += figures.in_flight + figures.untimed;
    return figures;
}

static inline const char *made_text(uint64_t *seed)
{
    static const char *const texts[] = {"get",      "db::Table::put", "=1+1", "a\"b\\c,d;e", "表",
                                        "bad\xff?", "\x1b[2J\n\x7f",  "",     "wait..."};
    return texts[below(seed, COUNT_OF(texts))];
}

static inline struct value made_value(uint64_t *seed)
{
    static const uint64_t numbers[] = {0, 7, INT64_MAX, (uint64_t)INT64_MAX + 1, UINT64_MAX};
    struct value value = {.kind = (enum value_kind)below(seed, VALUE_TEXT + 1)};
    if (value.kind == VALUE_TEXT)
        return (struct value){VALUE_TEXT, .cut = below(seed, 2), .text = made_text(seed)};
    value.number = value.kind == VALUE_UNREADABLE ? 0 : numbers[below(seed, COUNT_OF(numbers))];
    return value;
}

static inline struct fields made_fields(struct arena *arena, uint64_t *seed)
{
    struct field items[] = {{"size", made_value(seed)}, {"key", made_value(seed)}};
    return (struct fields){arena_copy(arena, items, 2, sizeof *items), (size_t)below(seed, 3)};
}

static inline struct stack made_stack(uint64_t *seed)
{
    static const struct frame known = {"main", "app", "app.c", 12, .address = 0x1040};
    static const struct frame unknown = {.address = UINT64_MAX};
    static const struct frame *const frames[] = {&known, &unknown};
    return (struct stack){frames, (size_t)below(seed, 3)};
}

#define ONE(arena, list, ...)                                                                      \
    ((list).items =                                                                                \
         arena_copy(arena, (__typeof__(*(list).items)[]){__VA_ARGS__}, 1, vec_item_size(&(list))), \
     (list).count = 1)

static inline struct why made_why(struct arena *arena, uint64_t *seed)
{
    struct waker waker = {
        1, (int)below(seed, 3), made_text(seed), below(seed, 2), below(seed, 2), made_stack(seed)};
    struct why_part parts[] = {
        {WHY_BLOCKED, 2, made_stack(seed), NULL, "futex", made_text(seed),
         .waited_for = below(seed, 2) ? arena_copy(arena, &waker, 1, sizeof waker) : NULL},
        {WHY_RUNNABLE, 1, made_stack(seed), .reason = "throttled"},
    };
    ONE(arena, parts[0].stretches, {0, 2});
    return (struct why){arena_copy(arena, parts, 2, sizeof *parts), (size_t)below(seed, 3)};
}

static inline struct row made_row(struct arena *arena, uint64_t *seed, uint32_t id)
{
    struct row row = {.id = id, .name = made_text(seed), .symbol = made_text(seed)};
    row.module = row.category = below(seed, 2) ? "app" : "libc.so.6";
    row.address = (uint64_t)below(seed, 2) * 0x1040;
    row.state = (enum row_state)below(seed, ROW_REMOVED + 1);
    row.probed_ns = below(seed, NS_PER_S);
    row.skipped_ns = below(seed, 2) * 1000;
    row.floor_ns = below(seed, 500) - 1;
    row.nested_ns = below(seed, 3) - 1;
    row.figures = made_figures(arena, seed);
    if (row.skipped_ns) {
        int64_t found_ns[] = {NS_PER_S, below(seed, 1000) * NS_PER_S};
        row.found = figures_of(arena, found_ns, (size_t)below(seed, 3));
        row.unseen = (struct unseen){10, 10 + below(seed, 10), below(seed, 2) * 1000, 10, 0};
    }

    struct slow_call *call = arena_new(arena, struct slow_call, 1);
    call->duration_ns = below(seed, 3);
    call->at_least = below(seed, 2);
    call->probe_ns = below(seed, 3);
    call->thread = made_text(seed);
    call->fields = made_fields(arena, seed);
    call->stack = made_stack(seed);
    call->why = made_why(arena, seed);
    ONE(arena, call->inner, {"inner", 2, 300});
    ONE(arena, row.slowest, call);
    row.recent = row.slowest;
    row.by_field = below(seed, 4) ? "fd" : "key";
    struct split split = {.other = !below(seed, 4), .value = made_value(seed)};
    split.figures = made_figures(arena, seed);
    ONE(arena, row.by, split);
    ONE(arena, row.callers, {made_stack(seed).items[0], 3});
    ONE(arena, row.plan, {0x1044, "entry", "push", "emulated"});
    ONE(arena, row.notes, made_text(seed));
    return row;
}

static inline const struct snapshot *made_snapshot(uint64_t seed)
{
    struct snapshot *snapshot = snapshot_create();
    struct arena *arena = snapshot->arena;
    snapshot->taken_at_ns = below(&seed, 3) * NS_PER_S;
    snapshot->elapsed_ns = NS_PER_S + below(&seed, NS_PER_S);
    snapshot->host.name = made_text(&seed);
    snapshot->target.pid = (int)below(&seed, 3);
    snapshot->overhead.share = (double)below(&seed, 100) / 7;
    snapshot->lost[below(&seed, LOSS_COUNT)] = 5;

    struct row *rows = arena_new(arena, struct row, 8);
    for (uint32_t i = 0; i < 8; i++)
        rows[i] = made_row(arena, &seed, i + 1);
    ONE(arena, rows[7].steps, {"a..b", made_figures(arena, &seed), 900});
    snapshot->functions = (struct rows){rows, 7};
    snapshot->spans = (struct rows){rows + 7, 1};

    struct event event = {.id = 9, .module = "app", .category = "cache", .level = "info"};
    event.name = made_text(&seed);
    event.count = below(&seed, 100);
    event.measured_field = below(&seed, 2) ? "size" : "age";
    event.distribution = made_figures(arena, &seed);
    struct event_sample sample = {.thread = "io", .fields = made_fields(arena, &seed)};
    ONE(arena, event.recent, arena_copy(arena, &sample, 1, sizeof sample));
    ONE(arena, snapshot->events, event);

    struct thread thread = {1, 2, "io", "app", UNKNOWN, NS_PER_S, {0}};
    ONE(arena, thread.rows, {1, 5, 4, 300, 200, 100});
    ONE(arena, snapshot->threads, thread);
    ONE(arena, snapshot->open_calls,
        {.id = 1, .row_id = 2, .function = rows[1].name, .thread = "", .age_ns = below(&seed, 2)});
    static const int circle[] = {2, 3};
    ONE(arena, snapshot->deadlocks, {circle, 2});
    ONE(arena, snapshot->deadlocked, {1, 2, "io", made_text(&seed), 3, made_stack(&seed)});
    ONE(arena, snapshot->marks, {10, MARK_FORK, 7, 1, "child"});
    const struct tree_node tree[] = {{-1, 1, 1, 30, 10}, {0, 2, 2, 20, 15}, {1, 2, 1, 5, 5}};
    snapshot->tree.items = arena_copy(arena, tree, COUNT_OF(tree), sizeof *tree);
    snapshot->tree.count = COUNT_OF(tree);
    history_extend(snapshot, NULL);
    return snapshot;
}
