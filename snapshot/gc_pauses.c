#include "snapshot/gc_pauses.h"

#include "snapshot/why.h"

enum {
    RECENT_PAUSES = 1 << 16,
    /* A pause that no part accounts for becomes a part, and so the call's cause, from this share.
     */
    TELLING_ONE_IN = 4,
};

void gc_pauses_add(struct gc_pauses *pauses, int64_t from_at_ns, int64_t to_at_ns)
{
    int64_t last_ns = pauses->count ? pauses->items[pauses->count - 1].to_at_ns : 0;
    if (from_at_ns >= last_ns && to_at_ns > from_at_ns)
        vec_push(pauses, (struct gc_pause){from_at_ns, to_at_ns, false});
}

void gc_pauses_trim(struct gc_pauses *pauses)
{
    if (pauses->count < 2 * (size_t)RECENT_PAUSES)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < pauses->count; i++) {
        struct gc_pause pause = pauses->items[i];
        if (pause.is_used || i >= pauses->count - RECENT_PAUSES)
            pauses->items[kept++] = (struct gc_pause){pause.from_at_ns, pause.to_at_ns, false};
    }
    pauses->count = kept;
}

static int64_t overlap_ns(struct gc_pauses *pauses, int64_t from_ns, int64_t length_ns)
{
    size_t first = 0;
    for (size_t end = pauses->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (pauses->items[middle].to_at_ns <= from_ns)
            first = middle + 1;
        else
            end = middle;
    }
    int64_t to_ns = from_ns + length_ns;
    int64_t sum_ns = 0;
    for (size_t i = first; i < pauses->count && pauses->items[i].from_at_ns < to_ns; i++) {
        struct gc_pause *pause = &pauses->items[i];
        pause->is_used = true;
        sum_ns += MIN(pause->to_at_ns, to_ns) - MAX(pause->from_at_ns, from_ns);
    }
    return sum_ns;
}

/* A part knows only when its longest stretches were. This is the rest of its time. */
static int64_t unplaced_ns(const struct why_part *part)
{
    int64_t ns = part->ns;
    vec_each(stretch, &part->stretches)
        ns -= stretch->ns;
    return MAX(ns, 0);
}

static void give(struct why_part *part, int64_t ns, int64_t *left_ns)
{
    ns = MIN(MIN(ns, *left_ns), part->ns - part->gc_ns);
    part->gc_ns += ns;
    *left_ns -= ns;
}

static int largest_first(const void *a, const void *b)
{
    return COMPARE(((const struct why_part *)b)->ns, ((const struct why_part *)a)->ns);
}

const struct slow_call *gc_pauses_explain(struct gc_pauses *pauses, const struct slow_call *call,
                                          bool (*is_in_runtime)(const struct stack *stack),
                                          struct arena *arena)
{
    int64_t left_ns = overlap_ns(pauses, call->started_at_ns, call->duration_ns);
    if (left_ns <= 0)
        return call;
    struct slow_call *copy = arena_copy(arena, call, 1, sizeof *call);
    copy->gc_ns = left_ns;
    size_t count = call->why.count;
    struct why_part *parts = arena_new(arena, struct why_part, count + 1);
    for (size_t i = 0; i < count; i++) {
        parts[i] = call->why.items[i];
        vec_each(stretch, &parts[i].stretches)
            give(&parts[i],
                 overlap_ns(pauses, call->started_at_ns + stretch->after_ns, stretch->ns),
                 &left_ns);
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i].state == WHY_RUNNABLE || !is_in_runtime(&parts[i].stack))
            continue;
        give(&parts[i], unplaced_ns(&parts[i]), &left_ns);
        if (parts[i].gc_ns > parts[i].ns / 2)
            parts[i].reason = REASON_COLLECTOR;
    }
    left_ns = MIN(left_ns, why_unexplained_ns(&call->why, call->duration_ns));
    if (left_ns > call->duration_ns / TELLING_ONE_IN)
        parts[count++] =
            (struct why_part){WHY_BLOCKED, left_ns, .reason = REASON_COLLECTOR, .gc_ns = left_ns};
    qsort(parts, count, sizeof *parts, largest_first);
    copy->why = (struct why){parts, count};
    return copy;
}
