#include "collectors/overhead/relief.h"

#include "collectors/attach/uprobes.h"

enum {
    /* An exit is noisy if it has so many hits for each call of the rows that want it. */
    NOISE = 4,
    /* One that costs less than this part of what may remain is not worth cutting for. */
    SMALLEST_NOISE_PART = 16,
};

struct candidate {
    struct live_row *row;
    int64_t calls;
    int64_t own_cost_ns;
};

struct candidates VEC_OF(struct candidate);

static bool is_steady(const struct live_row *row)
{
    return row->state == ROW_LIVE && row->placed && row->kind != ROW_SPAN;
}

static int64_t hits_of(const struct uprobe *uprobe)
{
    return (int64_t)uprobe->blamed_hits;
}

static int64_t cost_ns_of(const struct uprobe *uprobe)
{
    return hits_of(uprobe) * uprobe->kernel->cost_ns;
}

/* Its entries, and of each exit as many hits as it can have caused. */
static struct candidate candidate_of(struct live_row *row)
{
    struct candidate candidate = {.row = row};
    vec_each(use, &row->uses) {
        if (use->kind == USE_ENTRY) {
            candidate.calls += hits_of(use->uprobe);
            candidate.own_cost_ns += cost_ns_of(use->uprobe);
        }
    }
    int64_t exits_ns = 0;
    int64_t dearest_ns = 0;
    vec_each(use, &row->uses) {
        if (use->kind != USE_ENTRY && row_wants(row, use) && hits_of(use->uprobe)) {
            exits_ns += cost_ns_of(use->uprobe);
            dearest_ns = MAX(dearest_ns, (int64_t)use->uprobe->kernel->cost_ns);
        }
    }
    candidate.own_cost_ns += MIN(exits_ns, candidate.calls * dearest_ns);
    return candidate;
}

static int compare_candidates(const void *a, const void *b)
{
    return COMPARE(((const struct candidate *)b)->own_cost_ns,
                   ((const struct candidate *)a)->own_cost_ns);
}

/* Fills `calls`, by uprobe id, with the calls of the candidates that want it, and returns what the
 * uprobes cost together. */
static int64_t survey_uprobes(struct table *calls, const struct candidate *candidates, size_t count)
{
    table_finish_freeing(calls);
    int64_t cost_ns = 0;
    for (const struct candidate *each = candidates; each < candidates + count; each++) {
        vec_each(use, &each->row->uses) {
            struct uprobe *uprobe = use->uprobe;
            if (!row_wants(each->row, use))
                continue;
            cost_ns += table_get(calls, uprobe->id) ? 0 : cost_ns_of(uprobe);
            *(int64_t *)table_get_or_add(calls, uprobe->id, sizeof(int64_t)) += each->calls;
        }
    }
    return cost_ns;
}

static bool has_noisy_exit(const struct table *calls, const struct live_row *row, int64_t least_ns)
{
    vec_each(use, &row->uses) {
        const struct uprobe *uprobe = use->uprobe;
        if (use->kind != USE_ENTRY && row_wants(row, use) &&
            hits_of(uprobe) >
                NOISE * (*(const int64_t *)table_get(calls, uprobe->id) + PD_SAMPLE_EVERY) &&
            cost_ns_of(uprobe) > least_ns)
            return true;
    }
    return false;
}

/* Cuts the candidates that are not held back, and have a noisy exit that costs over `least_ns`. */
static void cut_noisy(struct relief *relief, const struct table *calls,
                      const struct candidates *candidates, int64_t least_ns)
{
    for (size_t i = relief->held_back.count; i < candidates->count; i++)
        if (has_noisy_exit(calls, candidates->items[i].row, least_ns))
            vec_push(&relief->cut, candidates->items[i].row);
}

struct relief relief_plan(const struct row_list *rows, double kept_part)
{
    struct candidates candidates = {0};
    struct table calls = {0};
    int64_t own_ns = 0;
    vec_each(row, rows) {
        if (is_steady(*row)) {
            vec_push(&candidates, candidate_of(*row));
            own_ns += candidates.items[candidates.count - 1].own_cost_ns;
        }
    }
    vec_sort(&candidates, compare_candidates);
    int64_t allowed_ns =
        (int64_t)((double)survey_uprobes(&calls, candidates.items, candidates.count) * kept_part);
    struct relief relief = {0};
    size_t held = 0;
    for (; held < candidates.count && own_ns > allowed_ns; held++) {
        vec_push(&relief.held_back, candidates.items[held].row);
        own_ns -= candidates.items[held].own_cost_ns;
    }
    if (held < candidates.count &&
        survey_uprobes(&calls, candidates.items + held, candidates.count - held) > allowed_ns) {
        cut_noisy(&relief, &calls, &candidates, allowed_ns / SMALLEST_NOISE_PART);
        /* Many exits, none of them dear enough, can add up too. */
        if (!held && !relief.cut.count)
            cut_noisy(&relief, &calls, &candidates, 0);
    }
    /* Whatever else it was, something must go. */
    if (!held && !relief.cut.count && candidates.count && candidates.items[0].own_cost_ns)
        vec_push(&relief.held_back, candidates.items[0].row);
    vec_finish(&candidates);
    table_finish_freeing(&calls);
    return relief;
}

void relief_finish(struct relief *relief)
{
    vec_finish(&relief->held_back);
    vec_finish(&relief->cut);
}
