#include "collectors/calls/call_ends.h"

#include "bpf/filters.h"
#include "collectors/maps/figures.h"
#include "collectors/maps/slots.h"
#include "collectors/target/threads.h"

static void count_ending(struct pd_figures *figures, enum slot_ending ending)
{
    if (figures && ending == SLOT_UNTIMED)
        SHARED_ADD(figures->untimed, 1);
    else if (figures)
        SHARED_ADD(figures->abandoned, 1);
}

/* Frees the slot, and returns the call's row if its end is now ours to count. */
static struct live_row *take(struct live_rows *live_rows, struct pd_handle handle,
                             const struct pd_call *call)
{
    if (!slot_take(live_rows->maps, handle, call))
        return NULL;
    struct live_row *row = live_rows_get(live_rows, call->row);
    if (row && call->split_figures == PD_UNDECIDED) {
        /* Its filter is waiting for a result that only the kernel could have read. */
        SHARED_ADD(row->kernel->filtered, 1);
        SHARED_ADD(row->kernel->unjudged, 1);
        return NULL;
    }
    if (row && !row->hidden)
        threads_count_call(live_rows->target, (pid_t)call->tid, call->row);
    return row;
}

bool slot_complete(struct live_rows *live_rows, struct pd_handle handle, const struct pd_call *call,
                   int64_t duration_ns)
{
    const struct live_row *row = take(live_rows, handle, call);
    if (row)
        figures_record(live_rows->maps, row->kernel->figures, duration_ns, (int64_t)call->child_ns);
    if (row && call->split_figures)
        figures_record(live_rows->maps, call->split_figures, duration_ns, (int64_t)call->child_ns);
    if (row && call->split_figures && call->split_figures == row->kernel->other_figures)
        SHARED_ADD(row->kernel->unsent_weight, (uint64_t)duration_ns);
    return row != NULL;
}

void slot_end(struct live_rows *live_rows, struct pd_handle handle, const struct pd_call *call,
              enum slot_ending ending)
{
    struct live_row *row = take(live_rows, handle, call);
    if (!row)
        return;
    /* It may well have returned, where nothing was watching. */
    if (call->uncovered)
        ending = SLOT_UNTIMED;
    count_ending(row->figures, ending);
    if (call->split_figures)
        count_ending(mapped_at(&live_rows->maps->figures, call->split_figures), ending);
}
