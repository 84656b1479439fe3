#include "collectors/overhead/cuts.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/placement.h"

/* Each try can cost the target a burst of probes, so they come ever less often. */
#define FIRST_RETRY_NS (5 * NS_PER_S)
#define LAST_RETRY_NS (320 * NS_PER_S)

static void set_kernel_flags(struct live_row *row, bool is_cut)
{
    uint32_t flags = row->kernel->flags & ~(uint32_t)(PD_ROW_CUT | PD_ROW_FROM_CALLERS);
    SHARED_STORE(row->kernel->flags, flags | (is_cut ? PD_ROW_CUT : 0));
}

/* The jumps get their probes before the exits go, and calls that are past their jump by then are
 * followed by the watcher. */
void cuts_make(struct cuts *cuts, const struct row_list *rows)
{
    if (!rows->count)
        return;
    vec_each(row, rows) {
        placement_add_jumps(cuts->probes, *row);
        (*row)->next_exits = EXITS_CUT;
    }
    linking_apply_or_note(cuts->probes);
    vec_each(each, rows) {
        struct live_row *row = *each;
        set_kernel_flags(row, true);
        row->exits = EXITS_CUT;
        row->callers_wanted = false;
        row->has_been_cut = true;
    }
    open_calls_hand_over_cut(cuts->open_calls);
    linking_apply_or_note(cuts->probes);
    cuts->retry_wait_ns = MIN(MAX(2 * cuts->retry_wait_ns, FIRST_RETRY_NS), LAST_RETRY_NS);
    cuts->retry_at_ns = clock_monotonic_ns() + cuts->retry_wait_ns;
}

void cuts_review(struct cuts *cuts)
{
    if (!cuts->live_rows->cut_count || clock_monotonic_ns() < cuts->retry_at_ns)
        return;
    struct row_list rows = {0};
    vec_each(row, &cuts->live_rows->all) {
        if ((*row)->exits == EXITS_CUT) {
            (*row)->exits = EXITS_PLANNED;
            vec_push(&rows, *row);
        }
    }
    linking_apply_or_note(cuts->probes);
    vec_each(row, &rows) {
        set_kernel_flags(*row, false);
        (*row)->next_exits = EXITS_PLANNED;
    }
    linking_apply_or_note(cuts->probes);
    vec_finish(&rows);
}
