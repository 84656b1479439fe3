/* What happens at a function's entry, at its exits, and at an event. */
#pragma once

#include "bpf/budget.bpf.h"
#include "bpf/frames.bpf.h"

enum {
    SPEED_TEST_LOOKUPS = 20
};

/* Counts the call under its caller. With `uncovered`, asks once for an exit site there. */
VERIFIED_ONCE int caller_count(const struct thread *thread, __u32 row, __u64 return_address,
                               __u64 weight, int uncovered)
{
    if (!thread)
        return 0;
    struct pd_caller_key key = {return_address, row};
    struct pd_caller *caller = bpf_map_lookup_elem(&callers, &key);
    if (!caller) {
        struct pd_caller fresh = {.pid = thread->pid, .exec_id = thread->exec_id};
        bpf_map_update_elem(&callers, &key, &fresh, BPF_NOEXIST);
        caller = bpf_map_lookup_elem(&callers, &key);
    }
    if (!caller) {
        ADD(control.lost[PD_LOST_CALLERS], weight);
        return 0;
    }
    ADD(caller->calls, weight);
    if (uncovered && !caller->announced) {
        caller->announced = 1;
        struct pd_notice notice = {
            .address = return_address,
            .kind = PD_NOTICE_CALLER,
            .pid = thread->pid,
            .subject = row,
        };
        if (!send_notice(&notice, true))
            caller->announced = 0;
    }
    return 0;
}

VERIFIED_ONCE int caller_is_covered(struct pd_row *row, __u32 row_index, __u64 return_address)
{
    struct pd_caller_key key = {return_address, row_index};
    if (!row || !bpf_map_lookup_elem(&covered, &key))
        return 0;
    if (!row->covered_caller)
        row->covered_caller = return_address;
    return 1;
}

/* A CPU that is shared slows reads and clocks by half as much as it slows a hit. With the lookups,
 * this work keeps step with one. */
VERIFIED_ONCE __u64 speed_test_work_ns(__u64 readable)
{
    __u32 no_exec_id = 0;
    __u64 start_ns = bpf_ktime_get_ns();
    user_word(readable);
#pragma unroll
    for (int i = 0; i < SPEED_TEST_LOOKUPS; i++)
        bpf_map_lookup_elem(&ready_exec_ids, &no_exec_id);
    return bpf_ktime_get_ns() - start_ns;
}

/* It comes before an entry's clock is read, so it is no part of that call's time. */
VERIFIED_ONCE int speed_test_run(__u64 readable, __u32 rng)
{
    speed_test_work_ns(readable); /* warms the caches */
    control.speed_tests_ns[(rng >> 16) % PD_SPEED_TESTS] = speed_test_work_ns(readable);
    return 0;
}

/* Counts a new call, and tells whether its exit will be seen. */
HOT bool call_count(struct thread *thread, const struct pd_action *entry, struct pd_row *row,
                    struct pd_figures *sums, struct place *place)
{
    __u64 weight = RARELY(place->undecided) ? 0 : sample_weight(thread, NEXT(sums->calls));
    if (RARELY(row->flags & PD_ROW_FROM_CALLERS && place->return_address != row->covered_caller))
        place->uncovered = !caller_is_covered(row, entry->row, place->return_address);
    if (RARELY(weight || place->uncovered)) {
        caller_count(thread, entry->row, pd_caller_of(entry->body, place->return_address), weight,
                     place->uncovered);
        if (weight == PD_SAMPLE_EVERY && thread->rng < control.speed_test_below)
            speed_test_run(place->address, thread->rng);
    }
    if (entry->flags & PD_TRAMPOLINE &&
        RARELY(bpf_get_current_task_btf()->utask->depth >= MAX_NESTED_TRAMPOLINES)) {
        lose(PD_LOST_DEEP_CALLS);
        return false;
    }
    return !(entry->flags & PD_UNTIMED);
}

/* Claims a slot for a new call and places it among the open ones. False if there is no room. */
HOT bool call_place(const struct thread *thread, const struct pd_action *entry, struct pd_row *row,
                    const struct place *place, int link, struct slot *slot)
{
    struct pd_handle outer = {0};
    const struct pd_call *parent = NULL;
    if (RARELY(thread->top.start_ns || place->fiber) && parent_find(thread, place, &outer))
        parent = call_at(outer.slot);
    if (RARELY(link >= PD_MAX_CHAIN || (parent && parent->depth + 1 >= PD_MAX_DEPTH))) {
        lose(PD_LOST_DEEP_CALLS);
        return false;
    }
    if (RARELY(!slot_claim_quickly(slot, pd_slot_key(place->key_base, link)))) {
        lose(PD_LOST_OPEN_CALLS);
        return false;
    }
    struct pd_call *call = slot->call;
    call->parent = outer;
    call->depth = parent ? parent->depth + 1 : 0;
    if (parent) {
        call->node = parent->node ? node_find(parent->node, entry->row) : 0;
    } else {
        if (RARELY(!row->root_node))
            row->root_node = node_find(0, entry->row);
        call->node = row->root_node;
    }
    return true;
}

/* Fills in a new call, or the thread's scratch for a hit that has no slot, and passes its points.
 */
HOT void call_begin(struct thread *thread, const struct pd_action *action, struct pd_row *row,
                    const struct place *place, struct pd_call *call, __u64 text_id)
{
    call_init(call, thread, action->row, action->layout, action->flags);
    call->frame = place->frame;
    call->fiber = place->fiber;
    call->return_address = place->return_address;
    call->reach = action->reach;
    call->body = action->body;
    call->last_row = action->row;
    call->own_stack = on_own_stack(thread, place->address);
    call->pages_deep = (thread->stack_top - place->address) / PD_PAGE_BYTES;
    call->uncovered = place->uncovered;
    if (RARELY(action->layout)) {
        call->split_figures = place->undecided;
        fields_capture(row, call, text_id);
    }
    if (RARELY(row->entry_points))
        points_reach(thread, row->entry_points, call, text_id);
}

/* For a row that is not counting: a counting turn still takes note of it, and of spans that begin
 * here. */
VERIFIED_ONCE int row_pass(struct thread *thread, const struct pd_row *row, __u32 row_index)
{
    cell_pass(thread, row_index);
    __u32 index = row ? row->entry_points : 0;
    for (int i = 0; i < PD_MAX_POINTS && index; i++) {
        const struct pd_action *point = action_at(index);
        if (!point)
            break;
        if (!point->point && !(point->flags & PD_CANCEL))
            cell_pass(thread, point->row);
        index = point->next;
    }
    return 0;
}

/* Counts the end of the call in the thread's scratch, which has no slot. */
VERIFIED_ONCE int call_end_untimed(const struct thread *thread, struct pd_row *row)
{
    if (!thread || !row)
        return 0;
    const struct pd_call *call = &thread->scratch;
    if (call->split_figures == PD_UNDECIDED)
        return verdict_apply(row, VERDICT_UNREADABLE);
    FIGURES_COUNT(row->figures, untimed);
    FIGURES_COUNT(call->split_figures, untimed);
    if (call->split_figures)
        split_send(row, call, scratch_text_id(thread), 0);
    return cell_record(thread, call->row, 0, 0);
}

HOT int call_open(struct thread *thread, const struct pd_action *entry, struct place *place,
                  enum route route)
{
    struct pd_row *row = entry ? row_at(entry->row) : NULL;
    if (RARELY(!thread || !place || !row))
        return 0;
    int mark = RARELY(entry->flags & PD_MARKED) ? mark_take(place) : PD_ACTION_ENTRY;
    if (RARELY(mark == PD_ACTION_LAP))
        return 0;
    if (RARELY(!row->enabled))
        return row_pass(thread, row, entry->row);
    __u32 choice = bucket_choice(pd_slot_key(place->key_base, 0), 0);
    const struct pd_bucket *bucket = bucket_at(choice);
    const struct pd_call *likely_call = call_at(choice * PD_WAYS);
    struct pd_figures *sums = figures_at(row->figures);
    if (RARELY(!bucket || !likely_call || !sums))
        return 0;
    TOUCH(bucket);
    TOUCH(likely_call);
    TOUCH(sums);
    read_return_address(&place->return_address, place->address, route);
    int link = RARELY(slot_may_exist(bucket)) ? chain_join(thread, entry, place, mark) : 0;
    if (RARELY(row->filter) && !entry_admit(thread, entry, row, place))
        return 0;
    struct slot slot;
    if (RARELY(!call_count(thread, entry, row, sums, place) ||
               !call_place(thread, entry, row, place, link, &slot))) {
        call_begin(thread, entry, row, place, &thread->scratch, scratch_text_id(thread));
        return call_end_untimed(thread, row);
    }
    call_begin(thread, entry, row, place, slot.call, slot.index);
    struct pd_handle top = {.slot = slot.index, .start_ns = slot_publish(&slot)};
    top_set(thread, place->fiber, &top);
    if (RARELY(place->fiber))
        fiber_call_mark(slot.index);
    return 0;
}

VERIFIED_ONCE int call_open_apart(struct thread *thread, const struct pd_action *entry,
                                  struct place *place)
{
    return call_open(thread, entry, place, BY_CALL);
}

HOT int call_enter(struct thread *thread, const struct pd_action *entry, struct place *place,
                   enum route route)
{
    return route == INLINE ? call_open(thread, entry, place, INLINE)
                           : call_open_apart(thread, entry, place);
}

/* Charges a completed call to the call around it, which keeps its few dearest callees.
 * `cost_ns` is that of its exit and of the probes inside it. */
VERIFIED_ONCE int parent_charge(const struct pd_call *call, __u64 duration_ns, __u64 cost_ns)
{
    struct pd_call *parent = call ? call_at(call->parent.slot) : NULL;
    if (!parent || !handle_is_open(&call->parent))
        return 0;
    parent->child_ns += duration_ns;
    parent->handed_up_ns += call->entry_cost_ns + cost_ns;
    struct pd_inner *least = &parent->inner[0];
#pragma unroll
    for (int i = 0; i < PD_INNER; i++) {
        struct pd_inner *inner = &parent->inner[i];
        if (i == parent->inner_count) {
            parent->inner_count++;
            *inner = (struct pd_inner){call->row, 1, duration_ns};
            return 0;
        }
        if (inner->row == call->row) {
            inner->calls++;
            inner->total_ns += duration_ns;
            return 0;
        }
        if (inner->total_ns < least->total_ns)
            least = inner;
    }
    if (duration_ns > least->total_ns)
        *least = (struct pd_inner){call->row, 1, duration_ns};
    return 0;
}

/* Whether `exit` ends `call`, and not some other call that has got the frame of an abandoned one.
 */
static __always_inline bool exit_ends(const struct pd_action *exit, const struct place *place,
                                      const struct pd_row *row, const struct pd_call *call)
{
    if (MOSTLY(exit->body == call->body))
        return true;
    if (exit->copy)
        return same_return(user_word(place->address), call->return_address);
    if (exit->row)
        return exit->row == call->row && row->flags & PD_ROW_CUT;
    if (exit->kind == PD_ACTION_WATCHED)
        return true;
    if (call->uncovered)
        return false;
    if (exit->kind == PD_ACTION_RETURNED)
        return row->flags & PD_ROW_ONCE_FROM_CALLERS &&
               call->return_address == place->return_address;
    return can_jump_to(call, exit->body) &&
           same_return(user_word(place->address), call->return_address);
}

/* Probes keep a call on its CPU for longer, so they are also to blame for their share of the time
 * for which it was preempted. */
VERIFIED_ONCE int nested_add_waiting(struct thread *thread, const struct pd_call *call)
{
    if (!thread || !call || call->tid != thread->tid || call->fiber)
        return 0;
    struct outcome *outcome = &thread->outcome;
    __u64 waited_ns = less(read_waiting_ns(), call->usage.waiting_ns);
    if (waited_ns < outcome->total_ns)
        outcome->nested_ns +=
            waited_ns * share_of(outcome->nested_ns, outcome->total_ns - waited_ns) / PD_WHOLE;
    return 0;
}

/* Adds a completed call, which the thread's outcome describes, to all that it counts in. */
HOT void call_account(struct thread *thread, struct pd_row *row, struct pd_call *call,
                      enum route route)
{
    struct outcome *outcome = &thread->outcome;
    /* The exit's own cost is part of the floor, not of what was nested inside. */
    if (call->thread_cost_ns != thread->cost_ns)
        call->thread_cost_ns += thread->last_cost_ns;
    outcome->nested_ns = nested_cost_ns(thread, call);
    if (RARELY(outcome->nested_ns && outcome->total_ns >= PD_DISTURBED_NS))
        nested_add_waiting(thread, call);
    call_record(thread, row, call, outcome, route);
    node_record(call->node, outcome->total_ns, call->child_ns);
    if (RARELY(call->parent.start_ns))
        parent_charge(call, outcome->total_ns, outcome->nested_ns + thread->last_cost_ns);
    if (RARELY(is_logged(row, outcome->total_ns)))
        log_send(thread, row, call, outcome);
}

VERIFIED_ONCE int call_account_apart(struct thread *thread, struct pd_row *row,
                                     struct pd_call *call)
{
    if (thread && row && call)
        call_account(thread, row, call, BY_CALL);
    return 0;
}

/* Only the thread watcher can tell whether it goes on for long, so this also starts that. */
VERIFIED_ONCE int cut_call_keep(const struct thread *thread, const struct pd_call *call)
{
    if (!thread || !call)
        return 0;
    const struct outcome *outcome = &thread->outcome;
    struct pd_cut_call cut = {outcome->start_ns + outcome->total_ns, call->return_address,
                              call->row};
    /* Linux 6.1 takes no key from a global function's argument. */
    __u64 key = thread->place.key_base;
    bpf_map_update_elem(&cut_calls, &key, &cut, BPF_ANY);
    __sync_lock_test_and_set(&control.last_cut_ns, cut.jumped_ns);
    if (!FRESH(control.sample_period_ns)) {
        control.sample_period_ns = PD_SHORTEST_SAMPLE_PERIOD_NS;
        collectors_wake();
    }
    return 0;
}

/* Judges a call that was waiting for its result, and counts it now as its entry would have. If it
 * fails, the calls inside it become those of the call around it. */
VERIFIED_ONCE int exit_admit(struct thread *thread, struct pd_row *row, struct pd_call *call,
                             __u64 text_id)
{
    struct pd_figures *sums = row ? figures_at(row->figures) : NULL;
    if (!thread || !call || !sums)
        return 0;
    if (!verdict_apply(row, filter_judge(row->filter, &call->values, text_id, 0))) {
        struct pd_call *parent = call_at(call->parent.slot);
        if (parent && handle_is_open(&call->parent))
            parent->child_ns += call->child_ns;
        return 0;
    }
    __u64 weight = sample_weight(thread, NEXT(sums->calls));
    if (weight)
        caller_count(thread, call->row, pd_caller_of(call->body, call->return_address), weight, 0);
    call->split_figures = 0;
    if (row->flags & PD_ROW_SPLIT)
        split_count(row, call, text_id);
    return 1;
}

HOT void call_complete(struct thread *thread, const struct pd_action *exit,
                       const struct place *place, const struct slot *slot, __u64 now,
                       enum route route)
{
    struct pd_call *call = slot->call;
    struct pd_row *row = row_at(call->row);
    if (RARELY(!row || !exit_ends(exit, place, row, call)))
        return;
    struct outcome *outcome = &thread->outcome;
    *outcome = (struct outcome){
        .start_ns = slot_take(slot), .text_id = slot->index, .frame = place->address};
    if (RARELY(!outcome->start_ns))
        return;
    outcome->total_ns = outcome->step_ns = now > outcome->start_ns ? now - outcome->start_ns : 1;
    if (RARELY(call->child_ns > outcome->total_ns))
        call->child_ns = outcome->total_ns;
    if (RARELY(row->flags & PD_ROW_RESULT)) {
        if (!(exit->flags & PD_NO_RESULT))
            fields_read(call, slot->index, PD_FIELD_AT_EXIT);
        if (call->split_figures == PD_UNDECIDED && !exit_admit(thread, row, call, slot->index)) {
            top_set(thread, call->fiber, &call->parent);
            slot_release(slot);
            return;
        }
        if (row->flags & PD_ROW_SPLIT_AT_EXIT)
            split_count(row, call, slot->index);
    }

    if (route == INLINE)
        call_account(thread, row, call, INLINE);
    else
        call_account_apart(thread, row, call);
    if (RARELY(row->exit_points))
        points_reach(thread, row->exit_points, call, slot->index);
    if (RARELY(exit->row))
        cut_call_keep(thread, call);
    top_set(thread, call->fiber, &call->parent);
    slot_release(slot);
}

/* Ends the call with this place in the chain at a frame. With a `now` of 0, a call that has
 * others after it is left open, and their number is returned. */
HOT int link_exit(struct thread *thread, const struct pd_action *exit, __u64 link, __u64 now,
                  enum route route)
{
    const struct place *place = &thread->place;
    if (RARELY(!exit))
        return 0;
    struct slot slot;
    if (!slot_find_quickly(&slot, pd_slot_key(place->key_base, link)))
        return 0;
    const struct pd_call *call = slot.call;
    if (!now && RARELY(call->chained))
        return call->chained;
    /* It is over by now, and must not be mistaken for one that may yet be timed. */
    if (RARELY(call->uncovered) && exit->kind == PD_ACTION_RETURNED)
        return slot_abandon(thread, (int)slot.index);
    call_complete(thread, exit, place, &slot, now ? now : bpf_ktime_get_ns(), route);
    return 0;
}

VERIFIED_ONCE int link_exit_apart(struct thread *thread, const struct pd_action *exit, __u64 link,
                                  __u64 now)
{
    return thread ? link_exit(thread, exit, link, now, BY_CALL) : 0;
}

/* Ends the calls that have this frame, the last of a chain first. */
VERIFIED_ONCE int chain_exit(struct thread *thread, const struct pd_action *exit, __u64 chained)
{
    __u64 now = bpf_ktime_get_ns();
    for (__u64 i = 0; i < PD_MAX_CHAIN && i <= chained; i++)
        link_exit_apart(thread, exit, chained - i, now);
    return 0;
}

HOT int call_exit(struct thread *thread, const struct pd_action *exit, enum route route)
{
    __u64 chained = route == INLINE ? link_exit(thread, exit, 0, 0, INLINE)
                                    : link_exit_apart(thread, exit, 0, 0);
    return RARELY(chained) ? chain_exit(thread, exit, chained) : 0;
}

VERIFIED_ONCE int event_fire(struct thread *thread, const struct pd_action *event,
                             struct place *place)
{
    struct pd_row *row = event ? row_at(event->row) : NULL;
    struct pd_figures *sums = row ? figures_at(row->figures) : NULL;
    if (!thread || !place || !sums)
        return 0;
    if (event->flags & PD_MARKED && mark_take(place) == PD_ACTION_LAP)
        return 0;
    if (!row->enabled)
        return row_pass(thread, row, event->row);
    if (row->filter && !entry_admit(thread, event, row, place))
        return 0;
    __u64 count = NEXT(sums->calls);
    call_begin(thread, event, row, place, &thread->scratch, scratch_text_id(thread));
    const struct pd_call *fired = &thread->scratch;
    if (fired->split_figures)
        split_send(row, fired, scratch_text_id(thread), 0);
    __u64 field = row->measured_field % PD_MAX_FIELDS;
    if (row->flags & PD_ROW_MEASURED && fired->values.read >> field & 1) {
        __s64 value = (__s64)fired->values.numbers[field];
        FIGURES_COUNT(row->distribution, calls);
        if (value >= 0)
            figures_record(row->distribution, value, 0, 0);
        else
            FIGURES_COUNT(row->distribution, untimed);
    }
    bool sampled = is_sampled(row, count);
    if (!sampled && !is_logged(row, 0))
        return 0;
    struct outcome *outcome = &thread->outcome;
    *outcome = (struct outcome){
        .start_ns = bpf_ktime_get_ns(),
        .text_id = scratch_text_id(thread),
        .kind = PD_RECORD_EVENT,
    };
    if (is_logged(row, 0))
        log_send(thread, row, fired, outcome);
    if (sampled) {
        if (row->tail_budget > 0)
            ADD(row->tail_budget, -1);
        __u64 wanted = row->flags & PD_ROW_STACKS ? stack_wanted(thread, fired, 0) : 0;
        evidence_send(thread, row, fired, outcome, wanted);
    }
    return 0;
}
