/* Ending the calls that an exception, a panic or a longjmp leaves. */
#pragma once

#include "bpf/frames.bpf.h"

/* Ends the call in `handle` if it is left as the program goes on at `place`, and moves `handle`
 * outwards. A longjmp off the thread's own stack may be a coroutine's switch, so then no caller's
 * probe is trusted to end the call. 0 once no more can have been left. */
VERIFIED_ONCE int call_escape(const struct thread *thread, struct pd_handle *handle,
                              const struct place *place, int caught)
{
    struct pd_call *call = handle ? call_at(handle->slot) : NULL;
    if (!thread || !place || !call || !handle->start_ns)
        return 0;
    bool is_open = handle_is_open(handle) && call->fiber == place->fiber &&
                   (place->fiber || call->tid == thread->tid);
    bool is_known = caught || (call->own_stack && on_own_stack(thread, place->address));
    if (is_open && is_known && call->frame > place->frame)
        return 0;
    int slot = (int)handle->slot;
    *handle = call->parent;
    const struct pd_row *row = is_open ? row_at(call->row) : NULL;
    bool from_callers = row && row->flags & PD_ROW_ONCE_FROM_CALLERS;
    if (is_open && is_known && (from_callers || call->reach))
        slot_abandon(thread, slot);
    else if (from_callers)
        call->uncovered = 1;
    return 1;
}

/* Ends calls as they escape: collectors/attach/escapes.h says why. `place` is the frame that a call
 * from where the program goes on would have. Destructors run between a throw and its catch. */
VERIFIED_ONCE int calls_escape(struct thread *thread, const struct place *place, __u32 kind)
{
    if (!thread || !place)
        return 0;
    if (kind == PD_ACTION_THROW) {
        thread->thrown_from = thread->top;
        return 0;
    }
    bool caught = kind == PD_ACTION_CATCH;
    const struct pd_handle *top = caught ? &thread->thrown_from : &thread->top;
    if (place->fiber) {
        __u64 key = pd_stack_key(thread->exec_id, place->fiber);
        top = bpf_map_lookup_elem(&fiber_tops, &key);
    }
    if (!top)
        return 0;
    struct pd_handle handle = *top;
    for (int i = 0; i < PD_MAX_CHAIN && call_escape(thread, &handle, place, caught); i++)
        continue;
    return 0;
}
