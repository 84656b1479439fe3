/*
 * Calls of coroutines and async functions, which collectors/symbols/coroutines.h describes. Such a
 * call has a slot under the address of its object, from its first resumption to its end, whichever
 * threads run it.
 */
#pragma once

#include "bpf/calls.bpf.h"

enum {
    RUST_RETURNED = 1, /* a state */
    NO_STATE = 1 << 16,
};

/* A run of the resume function. Its exit has no other way to find the object. */
struct resumption {
    struct pd_handle call;
    struct pd_handle outer_span; /* the thread's `last_span` before it */
    __u64 number;
};

HASH(resumptions, __u64, struct resumption, 16384); /* by resumption_key */

static __always_inline __u64 resumption_key(const struct thread *thread,
                                            const struct pd_action *action)
{
    return pd_mix(thread->place.key_base, action->row);
}

static __always_inline __u64 coroutine_key(const struct thread *thread,
                                           const struct pd_action *action, __u64 object)
{
    return pd_slot_key(pd_mix(pd_mix(thread->key_seed, object), action->row), KEY_SPAN);
}

static __always_inline __u64 object_of(const struct pd_action *action)
{
    __s64 offset = action->flags & PD_RUST ? action->past_return : 0;
    return user_register(action->coroutine.object_register % PD_REGISTERS) + offset;
}

static __always_inline __u32 state_read(const struct pd_action *action, __u64 object)
{
    __u16 state = 0;
    const void *place = (const char *)object + action->coroutine.state_offset;
    long failure = action->flags & PD_WIDE_STATE ? bpf_probe_read_user(&state, 2, place)
                                                 : bpf_probe_read_user(&state, 1, place);
    return failure ? NO_STATE : state;
}

/* Ends the call's present resumption or suspension, and keeps it if it is among the longest. */
VERIFIED_ONCE int coroutine_switch(struct pd_call *call, __u64 now)
{
    if (!call)
        return 0;
    struct pd_coroutine *coroutine = &call->coroutine;
    __u64 length_ns = less(now, coroutine->since_ns);
    struct pd_stretch *least = &call->stretches[0];
    if (coroutine->is_running) {
        least = &call->stretches[1];
#pragma unroll
        for (int i = 2; i < PD_STRETCHES; i++)
            least = call->stretches[i].length_us < least->length_us ? &call->stretches[i] : least;
    } else {
        call->child_ns += length_ns;
    }
    __u32 length_us = length_ns / 1000 < ~0U ? length_ns / 1000 : ~0U;
    if (length_us > least->length_us)
        *least = (struct pd_stretch){coroutine->since_ns, length_us,
                                     coroutine->is_running ? call->tid : coroutine->state};
    coroutine->since_ns = now;
    return 0;
}

VERIFIED_ONCE int coroutine_complete(struct thread *thread, int index)
{
    struct slot slot;
    if (!thread || !slot_get(&slot, index))
        return 0;
    struct pd_call *call = slot.call;
    struct pd_row *row = row_at(call->row);
    struct outcome *outcome = &thread->outcome;
    *outcome = (struct outcome){.start_ns = row ? slot_take(&slot) : 0, .text_id = slot.index};
    if (!row || !outcome->start_ns)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    coroutine_switch(call, now);
    outcome->total_ns = outcome->step_ns = now > outcome->start_ns ? now - outcome->start_ns : 1;
    call_record(thread, row, call, outcome, BY_CALL);
    node_record(call->node, outcome->total_ns, call->child_ns);
    if (is_logged(row, outcome->total_ns))
        log_send(thread, row, call, outcome);
    if (row->exit_points)
        points_reach(thread, row->exit_points, call, slot.index);
    slot_release(&slot);
    return 0;
}

/* If this is the start of a call, counts it, and gives it a slot if it can. */
VERIFIED_ONCE int coroutine_begin(struct thread *thread, const struct pd_action *action)
{
    struct pd_row *row = action ? row_at(action->row) : NULL;
    struct pd_figures *sums = row ? figures_at(row->figures) : NULL;
    if (!thread || !sums)
        return 0;
    __u64 object = object_of(action);
    if (action->point == PD_COROUTINE_RESUME &&
        state_read(action, object) != action->coroutine.first_state)
        return 0;
    __u64 key = coroutine_key(thread, action, object);
    slot_abandon(thread, slot_find(key));
    struct place *place = &thread->place;
    if (!row->enabled)
        return row_pass(thread, row, action->row);
    if (row->filter && !entry_admit(thread, action, row, place))
        return 0;
    place->undecided = 0; /* its result is never read */
    place->return_address = pd_caller_of(action->body, user_word(place->address));
    struct slot slot;
    bool is_timed = call_count(thread, action, row, sums, place);
    if (!is_timed || !slot_get(&slot, slot_claim(key))) {
        ADD(control.lost[PD_LOST_OPEN_CALLS], is_timed);
        call_begin(thread, action, row, place, &thread->scratch, scratch_text_id(thread));
        return call_end_untimed(thread, row);
    }
    struct pd_call *call = slot.call;
    call_begin(thread, action, row, place, call, slot.index);
    if (!row->root_node)
        row->root_node = node_find(0, action->row);
    call->node = row->root_node;
    call->flags = PD_KEYED;
    call->frame = call->parent.start_ns = call->depth = call->own_stack = 0;
    __builtin_memset(call->stretches, 0, sizeof call->stretches);
    call->coroutine = (struct pd_coroutine){
        .object = object,
        .resume_function = hit_of(user_registers()).address - action->past_return,
        .is_running = 1,
    };
    call->coroutine.since_ns = slot_publish(&slot);
    return 0;
}

/* A call from before attach has no slot, and is left alone. */
VERIFIED_ONCE int coroutine_resume(struct thread *thread, const struct pd_action *action)
{
    struct slot slot;
    if (!thread || !action ||
        !slot_get(&slot, slot_find(coroutine_key(thread, action, object_of(action)))))
        return 0;
    struct pd_call *call = slot.call;
    /* An awaiter can hand it to another thread before the last resumption has returned. */
    if (call->coroutine.resumptions)
        coroutine_switch(call, bpf_ktime_get_ns());
    call->tid = thread->tid;
    call->thread_key = thread->key;
    struct resumption resumption = {
        .call = {FRESH(*slot.start_ns), slot.index},
        .outer_span = thread->last_span,
        .number = ++call->coroutine.resumptions,
    };
    ORDER(); /* a late coroutine_suspend that undoes the next line must see the new number */
    call->coroutine.is_running = 1;
    __u64 key = resumption_key(thread, action);
    if (bpf_map_update_elem(&resumptions, &key, &resumption, BPF_ANY) == 0)
        thread->last_span = resumption.call;
    return 0;
}

/* A C++ coroutine's object starts with the address of its resume function. That is cleared at its
 * end, or goes with the object. */
static __always_inline bool has_ended(const struct pd_action *action, const struct pd_call *call)
{
    if (action->flags & PD_RUST)
        return state_read(action, call->coroutine.object) == RUST_RETURNED;
    return user_word(call->coroutine.object) != call->coroutine.resume_function;
}

/* This and the next return the slot of a call that is now complete, or NO_SLOT. */
VERIFIED_ONCE int coroutine_suspend(struct thread *thread, const struct pd_action *action)
{
    if (!thread || !action)
        return NO_SLOT;
    __u64 key = resumption_key(thread, action);
    const struct resumption *found = bpf_map_lookup_elem(&resumptions, &key);
    if (!found)
        return NO_SLOT;
    const struct pd_handle handle = found->call;
    __u32 number = found->number;
    thread->last_span = found->outer_span;
    bpf_map_delete_elem(&resumptions, &key);
    struct pd_call *call = call_at(handle.slot);
    if (!call)
        return NO_SLOT;
    bool is_over = has_ended(action, call);
    __u32 state = state_read(action, call->coroutine.object);
    ORDER(); /* what was read holds only if nobody has resumed it since */
    if (!handle_is_open(&handle) || FRESH(call->coroutine.resumptions) != number)
        return NO_SLOT;
    if (is_over || state >= action->coroutine.end_state)
        return (int)handle.slot;
    coroutine_switch(call, bpf_ktime_get_ns());
    call->coroutine.state = state;
    call->coroutine.is_running = 0;
    /* If it was resumed just now, that must not be undone. */
    __sync_fetch_and_add(&call->coroutine.resumptions, 0);
    if (FRESH(call->coroutine.resumptions) != number)
        call->coroutine.is_running = 1;
    return NO_SLOT;
}

/* Its awaiter may destroy one that has ended before its last resumption has returned. */
VERIFIED_ONCE int coroutine_drop(struct thread *thread, const struct pd_action *action)
{
    if (!thread || !action)
        return NO_SLOT;
    int index = slot_find(coroutine_key(thread, action, object_of(action)));
    const struct pd_call *call = call_at(index);
    if (!call)
        return NO_SLOT;
    if (action->point == PD_COROUTINE_FREE ? call->coroutine.is_running : has_ended(action, call))
        return index;
    slot_abandon(thread, index);
    return NO_SLOT;
}

/* Its steps are called from here, and not from each other, to keep the chain of frames short. */
static __always_inline int coroutine_act(struct thread *thread, const struct pd_action *action)
{
    if (action->point == PD_COROUTINE_SUSPEND)
        return coroutine_complete(thread, coroutine_suspend(thread, action));
    if (action->point > PD_COROUTINE_SUSPEND)
        return coroutine_complete(thread, coroutine_drop(thread, action));
    coroutine_begin(thread, action);
    return coroutine_resume(thread, action);
}
