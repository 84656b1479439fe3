#include "collectors/why/parts.h"

#include "base/table.h"

static uint64_t hash_optional(uint64_t hash, const char *text)
{
    return hash_text(hash_number(hash, 1), text ? text : "");
}

static uint64_t hash_stack(uint64_t hash, const struct stack *stack)
{
    vec_each(frame, stack)
        hash = hash_optional(hash, (*frame)->function ? (*frame)->function : (*frame)->module);
    return hash;
}

static uint64_t identity_of(const struct why_part *part)
{
    uint64_t hash = hash_optional(hash_stack(part->state, &part->stack), part->reason);
    hash = hash_optional(hash_optional(hash, part->syscall), part->object);
    const struct waker *waker = part->waited_for;
    if (!waker)
        return hash;
    hash = hash_number(hash, (uint64_t)(waker->fiber_id ? waker->fiber_id : waker->tid));
    return hash_stack(hash_optional(hash, waker->thread), &waker->stack);
}

static struct part_sum *find(const struct part_sums *sums, uint64_t identity)
{
    vec_each(sum, sums)
        if (sum->identity == identity)
            return sum;
    return NULL;
}

void part_sums_add(struct part_sums *sums, const struct why_part *piece, const struct stretch *when)
{
    if (piece->ns <= 0)
        return;
    uint64_t identity = identity_of(piece);
    struct part_sum *sum = find(sums, identity);
    if (sum) {
        sum->part.ns += piece->ns;
    } else {
        vec_push(sums, (struct part_sum){*piece, .identity = identity});
        sum = &sums->items[sums->count - 1];
    }
    if (when)
        vec_push(&sum->stretches, *when);
}

int64_t part_sums_total_ns(const struct part_sums *sums, enum why_state state)
{
    int64_t total_ns = 0;
    vec_each(sum, sums)
        total_ns += sum->part.state == state ? sum->part.ns : 0;
    return total_ns;
}

void part_sums_scale(struct part_sums *sums, enum why_state state, int64_t total_ns)
{
    int64_t before_ns = part_sums_total_ns(sums, state);
    vec_each(sum, sums)
        if (sum->part.state == state && before_ns > 0)
            sum->part.ns = (int64_t)((double)sum->part.ns / (double)before_ns * (double)total_ns);
}

/* False if it has no detail left to lose. */
static bool blur(struct why_part *part)
{
    if (part->waited_for) {
        part->waited_for = NULL;
    } else if (part->object) {
        part->object = NULL;
    } else if (part->stack.count > 1) {
        part->stack = (struct stack){part->stack.items + 1, part->stack.count - 1};
    } else if (part->syscall || part->reason) {
        part->syscall = part->reason = NULL;
    } else {
        return false;
    }
    return true;
}

static int largest_first(const void *left, const void *right)
{
    const struct part_sum *a = left;
    const struct part_sum *b = right;
    return a->part.ns != b->part.ns ? COMPARE(b->part.ns, a->part.ns)
                                    : COMPARE(a->identity, b->identity);
}

/* Blurs the parts from `first` on by one step each, and adds up those that have become alike. */
static bool blur_from(struct part_sums *sums, size_t first)
{
    bool any = false;
    size_t count = sums->count;
    sums->count = first;
    for (size_t i = first; i < count; i++) {
        struct part_sum small = sums->items[i];
        any |= blur(&small.part);
        small.identity = identity_of(&small.part);
        struct part_sum *alike = find(sums, small.identity);
        if (!alike) {
            sums->items[sums->count++] = small;
            continue;
        }
        alike->part.ns += small.part.ns;
        vec_each(stretch, &small.stretches)
            vec_push(&alike->stretches, *stretch);
        vec_finish(&small.stretches);
    }
    return any;
}

static int earliest_first(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)left)->after_ns,
                   ((const struct stretch *)right)->after_ns);
}

static int longest_first(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)right)->ns, ((const struct stretch *)left)->ns);
}

/* Joins those that touch, and keeps the longest. */
static void settle_stretches(struct part_sum *sum)
{
    vec_sort(&sum->stretches, earliest_first);
    size_t count = 0;
    vec_each(stretch, &sum->stretches) {
        struct stretch *last = count ? &sum->stretches.items[count - 1] : NULL;
        if (last && stretch->after_ns <= last->after_ns + last->ns)
            last->ns = MAX(last->ns, stretch->after_ns + stretch->ns - last->after_ns);
        else
            sum->stretches.items[count++] = *stretch;
    }
    sum->stretches.count = count;
    vec_sort(&sum->stretches, longest_first);
    sum->stretches.count = MIN(count, WHY_MOST_STRETCHES);
    vec_sort(&sum->stretches, earliest_first);
}

static struct why_part keep(struct part_sum *sum, struct arena *arena)
{
    struct why_part part = sum->part;
    part.stack.items = arena_copy_vec(arena, &part.stack);
    part.object = arena_strdup(arena, part.object);
    if (part.waited_for) {
        struct waker *waker = arena_copy(arena, part.waited_for, 1, sizeof *waker);
        waker->thread = arena_strdup(arena, waker->thread);
        waker->stack.items = arena_copy_vec(arena, &waker->stack);
        part.waited_for = waker;
    }
    settle_stretches(sum);
    part.stretches.items = arena_copy_vec(arena, &sum->stretches);
    part.stretches.count = sum->stretches.count;
    return part;
}

struct why part_sums_take(struct part_sums *sums, struct arena *arena)
{
    vec_sort(sums, largest_first);
    while (sums->count > WHY_MOST_PARTS && blur_from(sums, WHY_MOST_PARTS * 3 / 4))
        continue;
    vec_sort(sums, largest_first);
    struct why_part *parts = arena_new(arena, struct why_part, MIN(sums->count, WHY_MOST_PARTS));
    size_t count = 0;
    vec_each(sum, sums) {
        if (sum->part.ns > 0 && count < WHY_MOST_PARTS)
            parts[count++] = keep(sum, arena);
        vec_finish(&sum->stretches);
    }
    vec_finish(sums);
    return (struct why){parts, count};
}
