#include "collectors/watcher/frame_owners.h"

#include "collectors/arch/scan.h"
#include "collectors/calls/frame_rows.h"
#include "collectors/maps/lookups.h"
#include "collectors/rows/bodies.h"

static enum call_verdict judge(struct watcher_handles *handles, const struct look *look,
                               size_t index, const struct live_row *row, uint32_t body)
{
    struct pd_call call = {.row = row->id, .body = body};
    return judge_owner(handles->live_rows, look->process->space, &call, &look->frames[index],
                       index == 0);
}

bool frame_may_be_in(struct watcher_handles *handles, const struct look *look, size_t index,
                     const struct live_row *row, uint32_t body)
{
    return judge(handles, look, index, row, body) != CALL_LEFT;
}

/* The body of the row's function in this process, if a call of it can be in the frame; else 0. */
static uint32_t body_in_frame(struct watcher_handles *handles, const struct look *look,
                              size_t index, const struct live_row *row)
{
    if (!row || !row_is_watched(row) || !row_is_live_in(row, look->process))
        return 0;
    vec_each(instance, &row->instances) {
        uint32_t body = body_find(handles->live_rows, instance->image, instance->address);
        if (judge(handles, look, index, row, body) == CALL_ON_STACK)
            return body;
    }
    return 0;
}

/* The row whose call has ended at its tail jump in this frame, since the strand was last seen. */
static struct live_row *row_cut_here(const struct watcher_handles *handles,
                                     const struct strand *strand, const struct look *look,
                                     size_t index)
{
    uint64_t key = pd_mix(pd_stack_key(strand->exec_id, strand->fiber),
                          look->frames[index].frame - strand->stack_top);
    struct pd_cut_call cut;
    if (!maps_read_cut_call(handles->maps, key, &cut) ||
        cut.return_address != look->frames[index + 1].pc ||
        (int64_t)cut.jumped_ns < look->previous_ns)
        return NULL;
    return live_rows_get(handles->live_rows, (uint32_t)cut.row);
}

/* A call through a pointer or the PLT does not show what it called. It is taken to be the row that
 * has been called from there most often, among those that can have jumped to this function. */
static struct frame_owner likely_jumper(struct watcher_handles *handles,
                                        const struct strand *strand, const struct look *look,
                                        size_t index, const struct live_row *running)
{
    struct frame_owner best = {row_cut_here(handles, strand, look, index), 0};
    best.body = best.row != running ? body_in_frame(handles, look, index, best.row) : 0;
    if (best.body)
        return best;
    uint64_t return_address = look->frames[index + 1].pc;
    int64_t most_calls =
        running ? callers_calls_from(handles->callers, running->id, return_address) : 0;
    vec_each(each, &handles->live_rows->held_back) {
        int64_t calls = callers_calls_from(handles->callers, (*each)->id, return_address);
        uint32_t body = calls > most_calls ? body_in_frame(handles, look, index, *each) : 0;
        if (body) {
            best = (struct frame_owner){*each, body};
            most_calls = calls;
        }
    }
    return best;
}

/* Whether some probed function can jump to the frame's, and its caller did not call it outright. */
static bool may_have_been_jumped_to(const struct watcher_handles *handles, const struct look *look,
                                    size_t index)
{
    const struct space *space = look->process->space;
    struct instance function;
    if (!frame_function(space, &look->frames[index], index == 0, &function) ||
        !body_find(handles->live_rows, function.image, function.address))
        return false;
    uint64_t return_address = look->frames[index + 1].pc;
    const struct module *caller = space_module_at(space, return_address - 1);
    uint64_t callee = caller ? scan_direct_callee(caller->image, return_address - caller->bias) : 0;
    return !callee || image_in_plt(caller->image, callee);
}

struct frame_owners frame_owners_watched(struct watcher_handles *handles,
                                         const struct strand *strand, const struct look *look,
                                         size_t index)
{
    struct frame_rows rows =
        rows_of_frame(handles->live_rows, look->process->space, look->frames, look->count, index);
    struct frame_owner outer = {rows.called, body_in_frame(handles, look, index, rows.called)};
    if (!rows.called && may_have_been_jumped_to(handles, look, index))
        outer = likely_jumper(handles, strand, look, index, rows.running);
    struct frame_owner inner = {rows.running, body_in_frame(handles, look, index, rows.running)};
    struct frame_owners owners = {0};
    /* A fiber's frames are on its own strand, and all others on a thread's. */
    if (outer.row && outer.body && outer.row->on_fiber == (strand->fiber != 0))
        owners.items[owners.count++] = outer;
    if (inner.row && inner.body && inner.row->on_fiber == (strand->fiber != 0))
        owners.items[owners.count++] = inner;
    return owners;
}
