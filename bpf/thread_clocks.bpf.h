/* What is kept of each of the target's threads between the scheduler's events: its state, the time
 * that it has not reported yet, and its stack as it blocked. */
#pragma once

#include "bpf/budget.bpf.h"
#include "bpf/episodes.h"
#include "bpf/records.bpf.h"
#include "bpf/resting.bpf.h"

enum {
    MOST_PARENTS_WALKED = 8,

    /* A copy is reckoned to take this long, and a nanosecond for every 8 bytes. Each thread may
     * spend one part in so many of its time on them. */
    COPY_NS = 300,
    CALL_COPY_ONE_IN = 200,
    BACKGROUND_COPY_ONE_IN = 1000,
    COPY_BURST_NS = 10000000,
};

struct thread_clock {
    __u64 since_ns; /* of its state */
    __u64 unsent_ns[PD_STATES];
    __u32 state, flags;
    __u32 pid, tid, exec_id;
    __u32 epoch, earlier_switches;      /* its switches before that epoch */
    __u32 was_restless;                 /* it switched often in the epoch before */
    __u32 has_rested;                   /* so its state and times are out of date */
    __u32 waits_for_lock;               /* it is one of the control's `lock_waiters` */
    __s32 descriptor, other_descriptor; /* that it waits on, or -1 */

    /* As of when it was last seen on a CPU. */
    __u64 call_start_ns; /* of the outermost probed call; 0 outside of any */
    __u64 slow_from_ns;  /* when the innermost will be among its row's slowest */
    __u64 quantum_ns, fiber, cpu_ns;
    __u64 stack_end; /* how far its stack is worth copying */

    __u64 run_queue, throttled_ns; /* of its cgroup, as it became runnable */
    __u64 copies_due_ns[2];        /* see rate_allows; outside of calls, and inside */
    __u64 copied_address, copied_stack_pointer;
    __u32 copied_bytes; /* 0 if the copy is not of the present wait */
    __u32 has_path;
};

HASH(thread_clocks, __u32, struct thread_clock, 32768); /* by the kernel's own thread id */
HASH(shallow_copies, __u32, struct shallow_copy, 8192); /* these two likewise */
HASH(deep_copies, __u32, struct deep_copy, 1024);

/* Lets one event pass for each `interval_ns`, with `burst_ns` of them in advance. */
static __always_inline bool rate_allows(__u64 *due_ns, __u64 now, __u64 interval_ns, __u64 burst_ns)
{
    __u64 due = *due_ns > now ? *due_ns : now;
    if (due - now > burst_ns)
        return false;
    *due_ns = due + interval_ns;
    return true;
}

static __always_inline void *copy_get(void *map, __u32 key)
{
    void *found = bpf_map_lookup_elem(map, &key);
    const union blank *blank = found ? NULL : blank_at(0);
    if (!blank)
        return found;
    bpf_map_update_elem(map, &key, blank, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, &key);
}

static __always_inline void lock_wait_end(struct thread_clock *clock)
{
    if (RARELY(clock->waits_for_lock) && __sync_lock_test_and_set(&clock->waits_for_lock, 0))
        ADD(control.lock_waiters, -1);
}

static __always_inline void thread_clock_forget(__u32 key)
{
    if (bpf_map_delete_elem(&thread_clocks, &key) != 0)
        return;
    bpf_map_delete_elem(&shallow_copies, &key);
    bpf_map_delete_elem(&deep_copies, &key);
}

/* For the current thread, if it is the target's. */
VERIFIED_ONCE int thread_clock_create(__u32 key, __u64 now)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    __u32 pid = visible_pid(task);
    const __u32 *exec_id = bpf_map_lookup_elem(&processes, &pid);
    const union blank *blank = blank_at(0);
    if (!exec_id || !blank || BPF_CORE_READ(task, flags) & TASK_IS_EXITING)
        return 0;
    bpf_map_update_elem(&thread_clocks, &key, blank, BPF_NOEXIST);
    struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &key);
    if (!clock)
        return 0;
    process_mark(task);
    clock->since_ns = now;
    clock->epoch = control.epoch - 2; /* long ago */
    clock->pid = pid;
    clock->tid = visible_tid(task);
    clock->exec_id = *exec_id;
    return 1;
}

/* Finds the goroutine whose stack the current thread is on, and its innermost open call. */
static __always_inline void fiber_find(struct thread_clock *clock, struct pd_handle *call)
{
    const struct hit hit = hit_of(user_registers());
    __u64 top = user_word(hit.fiber + GO_STACK_TOP_OFFSET);
    if (hit.stack_pointer >= top || hit.stack_pointer < user_word(hit.fiber))
        return;
    clock->fiber = hit.fiber;
    clock->stack_end = top;
    __u64 key = pd_stack_key(clock->exec_id, hit.fiber);
    const struct pd_handle *innermost = bpf_map_lookup_elem(&fiber_tops, &key);
    if (innermost)
        *call = *innermost;
}

/* Takes note of the probed calls around the current thread, of which `top` is the innermost. */
VERIFIED_ONCE int calls_take_in(struct thread_clock *clock, const struct pd_handle *top, __u64 now)
{
    const struct pd_call *call = top ? call_at(top->slot) : NULL;
    const struct pd_row *row = call ? row_at(call->row) : NULL;
    if (!clock || !row)
        return 0;
    __u64 start_ns = top->start_ns;
    __u64 floor_ns =
        row->recent_floor_ns < row->slowest_floor_ns ? row->recent_floor_ns : row->slowest_floor_ns;
    clock->slow_from_ns = start_ns + floor_ns;
    /* A thirty-second of the call's time so far, or of what it takes to be slow, is fine enough. */
    __u64 quantum_ns = (now > clock->slow_from_ns ? now - start_ns : floor_ns) / 32;
    quantum_ns = quantum_ns > PD_CALL_QUANTUM_NS ? quantum_ns : PD_CALL_QUANTUM_NS;
    clock->quantum_ns = quantum_ns < PD_LONGEST_QUANTUM_NS ? quantum_ns : PD_LONGEST_QUANTUM_NS;
    for (int i = 0; i < MOST_PARENTS_WALKED && call->frame && handle_is_open(&call->parent); i++) {
        start_ns = call->parent.start_ns;
        call = call_at(call->parent.slot);
        if (!call)
            return 0;
    }
    if (call->frame && !call->fiber && !call->depth && call->frame > user_stack_pointer())
        clock->stack_end = call->frame + sizeof call->frame;
    if (start_ns == clock->call_start_ns)
        return 0;
    /* What it did before this call is no part of it. */
    clock->call_start_ns = start_ns;
    __builtin_memset(clock->unsent_ns, 0, sizeof clock->unsent_ns);
    if (clock->since_ns < start_ns)
        clock->since_ns = start_ns;
    return 0;
}

/* Brings the clock of the current thread up to now. It has been running since its last event. */
static __always_inline void thread_clock_advance(struct thread_clock *clock, __u32 key, __u64 now)
{
    __u64 cpu_ns = bpf_get_current_task_btf()->se.sum_exec_runtime;
    __u64 ran_ns = cpu_ns - clock->cpu_ns;
    clock->cpu_ns = cpu_ns;
    if (RARELY(clock->has_rested))
        clock->since_ns = now - (ran_ns < PD_LONGEST_QUANTUM_NS ? ran_ns : PD_LONGEST_QUANTUM_NS);
    const struct thread *thread = thread_find(key);
    clock->fiber = clock->stack_end = 0;
    struct pd_handle top = {0};
    if (thread)
        top =
            thread->top.start_ns && handle_is_open(&thread->top) ? thread->top : thread->last_span;
    if (RARELY(control.has_fibers) && !handle_is_open(&top))
        fiber_find(clock, &top);
    if (top.start_ns && handle_is_open(&top)) {
        calls_take_in(clock, &top, now);
    } else {
        clock->call_start_ns = 0;
        clock->quantum_ns = PD_BACKGROUND_QUANTUM_NS;
    }
    clock->unsent_ns[PD_RUNNING] += less(now, clock->since_ns);
    clock->since_ns = now;
}

/* While rows are sampled, any thread may be in a call. */
static __always_inline bool is_in_foreground(const struct thread_clock *clock)
{
    return clock->call_start_ns || control.sample_period_ns;
}

/* How much of the current thread's stack to copy, from its pointer rounded down to a block. */
VERIFIED_ONCE __u64 stack_bytes_wanted(const struct thread_clock *clock)
{
    if (!clock)
        return 0;
    __u64 end =
        clock->stack_end ?: stack_top_of(bpf_get_current_task_btf(), clock->tid == clock->pid);
    __u64 wanted = end - (user_stack_pointer() & -(__u64)PD_STACK_BLOCK);
    __u64 most = is_in_foreground(clock) ? PD_STACK_BYTES : SHALLOW_BYTES;
    return wanted < most ? wanted : most;
}

/* Returns how much there was room for. By blocks, since a read that leaves the stack fails whole.
 */
VERIFIED_ONCE __u64 stack_copies_fill(__u32 key, __u64 from, __u64 wanted)
{
    struct shallow_copy *shallow = copy_get(&shallow_copies, key);
    if (!shallow)
        return 0;
    for (__u64 done = 0; done < SHALLOW_BYTES && done < wanted; done += PD_STACK_BLOCK)
        bpf_probe_read_user(shallow->stack + done, PD_STACK_BLOCK, (const char *)from + done);
    if (wanted <= SHALLOW_BYTES)
        return wanted;
    struct deep_copy *deep = copy_get(&deep_copies, key);
    if (!deep)
        return SHALLOW_BYTES;
    for (__u64 done = 0; done < sizeof deep->stack && done + SHALLOW_BYTES < wanted;
         done += PD_STACK_BLOCK)
        bpf_probe_read_user(deep->stack + done, PD_STACK_BLOCK,
                            (const char *)from + SHALLOW_BYTES + done);
    return wanted;
}

/*
 * Keeps the stack of the current thread, which is about to block. Only now can it be read, though
 * few waits will prove long. A thread that blocks too often for that keeps its last copy, if that
 * is of the same place and from a moment ago.
 */
VERIFIED_ONCE int stack_keep(struct thread_clock *clock, __u32 key, __u64 now)
{
    if (!clock)
        return 0;
    const struct hit hit = hit_of(user_registers());
    __u64 wanted = stack_bytes_wanted(clock);
    bool is_foreground = is_in_foreground(clock) || control.lock_waiters;
    __u64 interval_ns =
        (COPY_NS + wanted / 8) * (is_foreground ? CALL_COPY_ONE_IN : BACKGROUND_COPY_ONE_IN);
    __u64 *due_ns = is_foreground ? &clock->copies_due_ns[1] : &clock->copies_due_ns[0];
    if (!rate_allows(due_ns, now, interval_ns, COPY_BURST_NS)) {
        if (hit.address != clock->copied_address ||
            hit.stack_pointer != clock->copied_stack_pointer)
            clock->copied_bytes = 0;
        return 0;
    }
    clock->copied_address = hit.address;
    clock->copied_stack_pointer = hit.stack_pointer;
    clock->copied_bytes =
        stack_copies_fill(key, hit.stack_pointer & -(__u64)PD_STACK_BLOCK, wanted);
    return 0;
}
