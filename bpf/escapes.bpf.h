/* Ending the calls that an exception or a longjmp leaves. */
#pragma once

#include "bpf/frames.bpf.h"

enum {
    JMP_BUF_STACK_OFFSET = 0x30,
    POINTER_GUARD_OFFSET = 0x30,
    POINTER_ROTATION = 17,
};

/* At the entry of glibc's longjmp: the stack pointer that it will restore, which is kept scrambled
 * with a secret of the thread's. */
static __always_inline __u64 longjmp_stack_pointer(void)
{
    __u64 word = user_word(user_registers()->di + JMP_BUF_STACK_OFFSET);
    __u64 secret = user_word(bpf_get_current_task_btf()->thread.fsbase + POINTER_GUARD_OFFSET);
    return (word >> POINTER_ROTATION | word << (64 - POINTER_ROTATION)) ^ secret;
}

/* Ends the call in `handle` if it is left as the stack pointer goes up to `to`, and moves `handle`
 * outwards. A longjmp off the thread's own stack may be a coroutine's switch, so then no caller's
 * probe is trusted to end the call. 0 once no more can have been left. */
VERIFIED_ONCE int call_escape(const struct thread *thread, struct pd_handle *handle, __u64 to,
                              int caught)
{
    struct pd_call *call = handle ? call_at(handle->slot) : NULL;
    if (!thread || !call || !handle->ticket)
        return 0;
    bool is_open = handle_is_open(handle) && call->tid == thread->tid;
    bool is_known = caught || (call->own_stack && on_own_stack(thread, to));
    if (is_open && is_known && call->frame >= to)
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

/* Ends calls as they escape: collectors/attach/escapes.h says why. Destructors run between a throw
 * and its catch. */
VERIFIED_ONCE int calls_escape(struct thread *thread, const struct place *place, __u32 kind)
{
    if (!thread || !place)
        return 0;
    if (kind == PD_ACTION_THROW) {
        thread->thrown_from = thread->top;
        return 0;
    }
    bool caught = kind == PD_ACTION_CATCH;
    struct pd_handle handle = caught ? thread->thrown_from : thread->top;
    __u64 to = caught ? place->address + sizeof(__u64) : longjmp_stack_pointer();
    for (int i = 0; i < PD_MAX_CHAIN && call_escape(thread, &handle, to, caught); i++)
        continue;
    return 0;
}
