#include "snapshot/excerpt.h"

#include "base/table.h"
#include "base/vec.h"

static int most_time_first(const void *a, const void *b)
{
    const struct row *row_a = *(const struct row *const *)a;
    const struct row *row_b = *(const struct row *const *)b;
    int order = COMPARE(row_b->figures.total_ns, row_a->figures.total_ns);
    return order ? order : COMPARE(row_a->id, row_b->id);
}

static void choose_rows(struct table *chosen, const struct snapshot *whole, size_t count)
{
    vec_each(call, &whole->open_calls)
        table_put(chosen, call->row_id, chosen);
    VEC(const struct row *) called = {0};
    vec_each(row, &whole->functions)
        if ((row->figures.calls > 0 || row->found.completed > 0) && !table_get(chosen, row->id))
            vec_push(&called, row);
    vec_sort(&called, most_time_first);
    for (size_t i = 0; i < MIN(count, called.count); i++)
        table_put(chosen, called.items[i]->id, chosen);
    vec_finish(&called);
}

const struct snapshot *snapshot_excerpt(const struct snapshot *whole, size_t count)
{
    struct snapshot *excerpt = snapshot_copy(whole);
    struct arena *arena = excerpt->arena;

    struct table chosen = {0};
    choose_rows(&chosen, whole, count);
    struct row *rows = arena_new(arena, struct row, chosen.count);
    size_t kept = 0;
    vec_each(row, &whole->functions)
        if (table_get(&chosen, row->id))
            rows[kept++] = *row;
    excerpt->functions = (struct rows){rows, kept};
    table_finish(&chosen);

    snapshot_add_note(
        excerpt,
        arena_printf(arena,
                     "this holds %zu of %zu functions: those with open calls, and the busiest",
                     kept, whole->functions.count));
    return excerpt;
}
