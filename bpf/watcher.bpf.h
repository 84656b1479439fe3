/*
 * The kernel's side of the thread watcher, which collectors/watcher/watcher.h describes: samples of
 * the target's threads, and watchpoints on return addresses.
 */
#pragma once

#include "bpf/calls.bpf.h"

static __always_inline void sample_fill(struct pd_sample *sample, struct task_struct *task)
{
    const struct thread *thread = thread_find(task->pid);
    sample->state = task->__state;
    sample->usage = (struct pd_thread_usage){
        .at_ns = sample->at_ns,
        .waiting_ns = read_waiting_ns(),
        .cpu_ns = task->se.sum_exec_runtime,
        .io_bytes = read_io_bytes(),
    };
    if (thread) {
        sample->usage.cost_ns = thread->cost_ns;
        sample->usage.counted = thread->budget.counted;
    }
    bpf_probe_read_kernel(sample->registers, sizeof sample->registers, user_registers());
}

VERIFIED_ONCE int sample_send(__u32 pid, __u32 tid, __u64 now, __u64 gaps)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 from = user_stack_pointer() & -(__u64)PD_STACK_BLOCK;
    __u64 wanted = stack_top_of(task, tid == pid) - from;
    /* The collectors read the rest from the process. On another stack, its top is not known. */
    if (wanted > PD_SAMPLE_STACK_BYTES)
        wanted = PD_SAMPLE_STACK_BYTES;
    struct pd_sample *sample = reserve_with_stack(&samples, sizeof *sample, wanted, 0, NULL);
    if (!sample) {
        lose(PD_LOST_SAMPLES);
        return 0;
    }
    sample->at_ns = now;
    sample->pid = pid;
    sample->tid = tid;
    sample_fill(sample, task);
    sample->usage.gaps = gaps;
    sample->stack_bytes = stack_filled(wanted);
    bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
    return 1;
}

/* A thread that computes for a while in a turn and makes no call has other work too, so its CPU
 * time says little about its calls. That time lags by up to a tick, so a gap counts from its next
 * rise. */
static __always_inline void gaps_find(struct pd_activity *activity, struct task_struct *task)
{
    __u32 turn = control.guard.turn;
    const struct thread *thread = turn ? thread_find(task->pid) : NULL;
    if (!thread)
        return;
    __u64 cpu_ns = task->se.sum_exec_runtime;
    if (activity->turn != turn || activity->cost_ns != thread->cost_ns)
        activity->gap_began_ns = 0;
    else if (!activity->gap_began_ns && cpu_ns != activity->cpu_ns)
        activity->gap_began_ns = cpu_ns;
    activity->turn = turn;
    activity->cpu_ns = cpu_ns;
    activity->cost_ns = thread->cost_ns;
    if (activity->gap_began_ns && cpu_ns - activity->gap_began_ns >= PD_GAP_NS &&
        activity->gap_turn != turn) {
        activity->gap_turn = turn;
        activity->gaps++;
    }
}

/* The current thread, one of the target's, is running or is just leaving its CPU. */
VERIFIED_ONCE int thread_seen_active(__u32 pid, __u32 tid, __u64 now)
{
    struct pd_activity *activity = bpf_map_lookup_elem(&activities, &tid);
    if (!activity) {
        bpf_map_update_elem(&activities, &tid, &(struct pd_activity){0}, BPF_NOEXIST);
        activity = bpf_map_lookup_elem(&activities, &tid);
    }
    if (!activity)
        return 0;
    gaps_find(activity, bpf_get_current_task_btf());
    activity->active_ns = now;
    if (now - activity->sampled_ns >= control.sample_period_ns &&
        sample_send(pid, tid, now, activity->gaps))
        activity->sampled_ns = now;
    return 0;
}

/* Ends the calls that were taken at this frame, whose exits have no probes any more. */
static __always_inline void watched_calls_end(struct pd_watchpoint *watchpoint)
{
    struct thread *thread = thread_find(bpf_get_current_task_btf()->pid);
    if (!thread)
        return;
    thread->last_cost_ns = 0;
    thread->place = (struct place){
        .address = watchpoint->address,
        .frame = watchpoint->address,
        .key_base = pd_mix(thread->key_seed, watchpoint->address),
    };
    call_exit(thread, &watchpoint->exit, BY_CALL);
}

/* Runs just after an instruction has read or written a watched return address. A result of 1 counts
 * the hit against the event's limit, at which the kernel disables it. */
SEC("perf_event")
int on_watchpoint(void *context)
{
    struct pd_watchpoint *watchpoint = watchpoint_at(bpf_get_attach_cookie(context));
    if (!watchpoint)
        return 1;
    ADD(watchpoint->hits, 1);
    const struct hit hit = hit_of(user_registers());
    if (watchpoint->ended_ns || (watchpoint->fiber && watchpoint->fiber != hit.fiber))
        return 1;
    __u64 word = user_word(watchpoint->address);
    bool is_in_place = same_return(word, watchpoint->return_address);
    /* An unwinder or a garbage collector inside the call has only read it. */
    if (is_in_place && hit.stack_pointer < watchpoint->address)
        return 1;
    watchpoint->has_returned = is_in_place && hit.address == word &&
                               hit.stack_pointer == watchpoint->address + sizeof word;
    ORDER();
    __u64 now = bpf_ktime_get_ns();
    if (watchpoint->has_returned && watchpoint->exit.kind == PD_ACTION_WATCHED)
        watched_calls_end(watchpoint);
    FRESH(watchpoint->ended_ns) = now;
    return 1;
}
