/*
 * Follows the target's threads through the scheduler, and sends the episodes that bpf/episodes.h
 * describes. These programs run for every task of the machine, so the way out for the others is
 * short.
 */
#pragma once

#include "bpf/objects.bpf.h"
#include "bpf/thread_clocks.bpf.h"
#include "bpf/watcher.bpf.h"

enum {
    /* How often episodes may be sent, over all threads: any, and then long waits only. */
    EPISODE_NS = 200000,
    LONG_EPISODE_NS = 100000,
    EPISODE_BURST = 256,
    /* A wait is long if it is this long, or this part of its call so far. */
    LONG_WAIT_NS = 8000000,
    LONG_WAIT_ONE_IN = 4,
    /* A queue of threads that wake each other can fill the ring before it is read. The waits matter
     * most, so past these quarters of it the wakers' stacks are left out, and then their own. */
    WAKER_STACK_QUARTERS = 1,
    WAIT_STACK_QUARTERS = 3,
};

static __always_inline bool is_long(const struct thread_clock *clock, __u64 length_ns, __u64 now)
{
    return length_ns >= LONG_WAIT_NS ||
           (clock->call_start_ns && length_ns * LONG_WAIT_ONE_IN >= now - clock->call_start_ns);
}

/* A thread in no call matters only if a call may be waiting for it. */
static __always_inline bool is_of_interest(const struct thread_clock *clock)
{
    return clock->call_start_ns || !only_calls_matter();
}

static __always_inline bool episode_is_affordable(const struct thread_clock *clock, __u64 now,
                                                  __u64 length_ns)
{
    if (rate_allows(&control.episodes_due_ns, now, EPISODE_NS, (__u64)EPISODE_NS * EPISODE_BURST))
        return true;
    if (!is_long(clock, length_ns, now))
        return false;
    return (clock->call_start_ns && now >= clock->slow_from_ns) ||
           rate_allows(&control.long_episodes_due_ns, now, LONG_EPISODE_NS,
                       (__u64)LONG_EPISODE_NS * EPISODE_BURST);
}

/* Ends a stretch in one state. Returns the time that its episode stands for, or 0 to send none. A
 * short one that cannot be sent adds to a later sample, and a long one is lost. */
static __always_inline __u64 stretch_end(struct thread_clock *clock, enum pd_episode_kind state,
                                         __u64 length_ns, __u64 now)
{
    if (!is_of_interest(clock))
        return 0;
    bool stands_alone =
        length_ns >= clock->quantum_ns &&
        (is_long(clock, length_ns, now) || clock->unsent_ns[state] < clock->quantum_ns);
    __u64 weight_ns = stands_alone ? length_ns : clock->unsent_ns[state] + length_ns;
    bool is_sent = weight_ns >= clock->quantum_ns && episode_is_affordable(clock, now, length_ns);
    if (is_sent && !stands_alone)
        clock->unsent_ns[state] = 0;
    else if (!is_sent && !(stands_alone && is_long(clock, length_ns, now)))
        clock->unsent_ns[state] += length_ns;
    return is_sent ? weight_ns : 0;
}

static __always_inline void episode_fill(struct pd_episode *episode,
                                         const struct thread_clock *clock, __u32 kind, __u64 now)
{
    episode->kind = kind;
    episode->flags = clock->flags;
    episode->end_ns = now;
    episode->length_ns = now - clock->since_ns;
    episode->call_start_ns = clock->call_start_ns;
    episode->fiber = clock->fiber;
    episode->pid = clock->pid;
    episode->tid = clock->tid;
    episode->exec_id = clock->exec_id;
    episode->stack_bytes = 0;
    episode->waker_pid = kind == PD_WAKING ? visible_pid(bpf_get_current_task_btf()) : 0;
}

/* With the stack of the current thread, which is running or is waking `clock`'s. */
VERIFIED_ONCE int present_stack_send(const struct thread_clock *clock, __u32 kind, __u64 wanted,
                                     __u64 weight_ns, __u64 now)
{
    struct pd_episode *episode =
        clock ? reserve_with_stack(&episodes, sizeof *episode, wanted, 0, NULL) : NULL;
    if (!episode)
        return 0;
    episode_fill(episode, clock, kind, now);
    episode->weight_ns = weight_ns;
    bpf_probe_read_kernel(episode->registers, sizeof episode->registers, user_registers());
    episode->stack_bytes = stack_filled(wanted);
    bpf_ringbuf_submit(episode, wake_if_filling(&episodes));
    return 0;
}

/* Says who is ending a wait, and sends its stack if it is one of the target's threads. */
VERIFIED_ONCE int waker_send(struct thread_clock *clock, __u64 now)
{
    struct task_struct *waker = bpf_get_current_task_btf();
    __u32 pid = visible_pid(waker);
    /* A packet between local sockets arrives in an interrupt of its sender's system call. */
    if (!clock || clock->flags & PD_BY_TIMER ||
        (clock->flags & PD_BY_INTERRUPT &&
         (clock->descriptor < 0 || syscall_of(user_registers()) < 0)) ||
        !bpf_map_lookup_elem(&processes, &pid) || ring_fills_over(&episodes, WAKER_STACK_QUARTERS))
        return 0;
    __u64 wanted = stack_top_of(waker, visible_tid(waker) == pid) -
                   (user_stack_pointer() & -(__u64)PD_STACK_BLOCK);
    return present_stack_send(
        clock, PD_WAKING, wanted < PD_SAMPLE_STACK_BYTES ? wanted : PD_SAMPLE_STACK_BYTES, 0, now);
}

static __always_inline void wait_describe(struct pd_episode *episode,
                                          const struct thread_clock *clock, __u64 task, __u32 key)
{
    const struct pt_regs *regs = (const struct pt_regs *)episode->registers;
    episode->syscall = syscall_of(regs);
    episode->argument = syscall_argument(regs, 0);
    struct task_struct *waker = bpf_get_current_task_btf();
    episode->waker_pid = visible_pid(waker);
    episode->waker_tid = visible_tid(waker);
    episode->waker_syscall = syscall_of(user_registers());
    bpf_get_current_comm(episode->waker_name, sizeof episode->waker_name);
    episode->object.kind = PD_OBJECT_NONE;
    if (clock->other_descriptor >= 0)
        object_describe(&episode->object, task, clock->other_descriptor);
    if (episode->object.kind != PD_OBJECT_SOCKET)
        object_describe(&episode->object, task, clock->descriptor);
    const struct shallow_copy *copy =
        clock->has_path ? bpf_map_lookup_elem(&shallow_copies, &key) : NULL;
    if (copy && bpf_probe_read_kernel(episode->object.names, PD_PATH_BYTES, copy->path) == 0) {
        episode->object.kind = PD_OBJECT_TEXT;
        episode->object.name_bytes = PD_PATH_BYTES;
    }
}

/* With the copy of the stack that a thread has left under `key`. `room` must be a constant. */
static __always_inline struct pd_episode *wait_sized(__u64 room, __u64 copied_bytes,
                                                     const __u32 *key)
{
    char *record = reserve_exactly(&episodes, sizeof(struct pd_episode) + room);
    if (!record || !room)
        return (struct pd_episode *)record;
    char *stack = record + sizeof(struct pd_episode);
    bpf_probe_read_kernel(stack, room < SHALLOW_BYTES ? room : SHALLOW_BYTES,
                          bpf_map_lookup_elem(&shallow_copies, key));
    if (room > SHALLOW_BYTES && copied_bytes > SHALLOW_BYTES)
        bpf_probe_read_kernel(stack + SHALLOW_BYTES, room - SHALLOW_BYTES,
                              bpf_map_lookup_elem(&deep_copies, key));
    KEEP_APART(room);
    return (struct pd_episode *)record;
}

static __always_inline struct pd_episode *wait_reserve(__u64 copied_bytes, const __u32 *key)
{
    if (!copied_bytes)
        return wait_sized(0, 0, key);
    if (copied_bytes <= SMALL_STACK_ROOM)
        return wait_sized(SMALL_STACK_ROOM, copied_bytes, key);
    return copied_bytes <= MEDIUM_STACK_ROOM ? wait_sized(MEDIUM_STACK_ROOM, copied_bytes, key)
                                             : wait_sized(PD_STACK_BYTES, copied_bytes, key);
}

/* `registers` is the kernel's address of those of `task`. 0 if the ring is full. */
VERIFIED_ONCE int wait_send(const struct thread_clock *clock, __u64 task, __u64 registers,
                            __u64 weight_ns, __u64 now)
{
    if (!clock)
        return 0;
    __u32 key = BPF_CORE_READ((struct task_struct *)task, pid);
    __u64 stack_bytes = ring_fills_over(&episodes, WAIT_STACK_QUARTERS) ? 0 : clock->copied_bytes;
    struct pd_episode *episode = wait_reserve(stack_bytes, &key);
    if (!episode)
        return 0;
    episode_fill(episode, clock, PD_BLOCKED, now);
    episode->weight_ns = weight_ns;
    bpf_probe_read_kernel(episode->registers, sizeof episode->registers, (const void *)registers);
    episode->stack_bytes = stack_bytes;
    wait_describe(episode, clock, task, key);
    bpf_ringbuf_submit(episode, wake_if_filling(&episodes));
    return 1;
}

/* Reads what the current thread's system call waits on, while its memory is at hand. */
VERIFIED_ONCE int wait_subject_keep(struct thread_clock *clock, __u32 key)
{
    if (!clock)
        return 0;
    const struct pt_regs *regs = user_registers();
    enum pd_wait_subject subject = pd_wait_subject(syscall_of(regs));
    const __u64 arguments[] = {syscall_argument(regs, 0), syscall_argument(regs, 1),
                               syscall_argument(regs, 2)};
    if (clock->call_start_ns && syscall_of(regs) == __NR_futex && pd_is_lock_wait(arguments)) {
        clock->waits_for_lock = 1;
        ADD(control.lock_waiters, 1);
    }
    __u64 pointer = pd_wait_pointer(subject, arguments);
    clock->other_descriptor =
        pd_wait_has_second(subject, arguments) ? (__s32)user_word(pointer + sizeof pointer) : -1;
    clock->descriptor = pd_wait_descriptor(subject, arguments, pointer ? user_word(pointer) : 0);
    struct shallow_copy *copy = subject >= PD_WAITS_ON_PATH ? copy_get(&shallow_copies, key) : NULL;
    pointer = subject == PD_WAITS_ON_PATH ? arguments[0] : arguments[1];
    clock->has_path =
        copy && bpf_probe_read_user_str(copy->path, PD_PATH_BYTES, (const void *)pointer) > 0;
    return 0;
}

/* The scheduler counts for how long each cgroup's queue on each CPU has been throttled. */
static __always_inline void throttling_note(struct thread_clock *clock, struct task_struct *task,
                                            bool is_start)
{
    if (!bpf_core_field_exists(task->se.cfs_rq) ||
        !bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time))
        return;
    const struct cfs_rq *queue = task->se.cfs_rq;
    __u64 throttled_ns = queue->throttled_clock_pelt_time;
    __u64 queue_id = (__u64)queue;
    if (queue->throttle_count ||
        (!is_start && queue_id == clock->run_queue && throttled_ns != clock->throttled_ns))
        clock->flags |= PD_THROTTLED;
    clock->run_queue = queue_id;
    clock->throttled_ns = throttled_ns;
}

/* NULL unless the current thread is the target's. */
static __always_inline struct thread_clock *thread_clock_current(__u32 key, __u64 now)
{
    struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &key);
    if (RARELY(!clock) && thread_clock_create(key, now))
        clock = bpf_map_lookup_elem(&thread_clocks, &key);
    return clock;
}

/* Returns how often the current thread has switched in this epoch. */
static __always_inline __u32 switches_count(struct thread_clock *clock)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    __u32 switches = task->nvcsw + task->nivcsw;
    if (clock->epoch != control.epoch) {
        clock->was_restless = clock->epoch + 1 == control.epoch &&
                              switches - clock->earlier_switches > 2 * SWITCHES_AN_EPOCH;
        clock->epoch = control.epoch;
        clock->earlier_switches = switches;
    }
    return switches - clock->earlier_switches;
}

/* Whether the current thread, which is leaving its CPU, is to rest from now on. */
static __always_inline bool rest_decide(struct thread_clock *clock, __u32 key, __u64 now)
{
    __u32 switches = switches_count(clock);
    bool is_frantic = switches > SWITCHES_AN_EPOCH_IN_CALLS;
    clock->has_rested = is_frantic || (!clock->call_start_ns && only_calls_matter() &&
                                       (clock->was_restless || switches > SWITCHES_AN_EPOCH));
    struct thread *thread = is_frantic ? thread_find(key) : NULL;
    if (thread)
        thread->unfollowed_until_ns = rest_end_ns(now);
    __u32 *mark = rest_place(key);
    if (clock->has_rested)
        *mark = rest_mark(key) | (is_frantic ? RESTS_IN_CALLS : 0);
    else if ((*mark & PD_MASK(THREAD_KEY_BITS)) == key)
        *mark = 0;
    return clock->has_rested;
}

VERIFIED_ONCE int thread_leaves_cpu(int is_preempted, __u64 now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 key = task->pid;
    struct thread_clock *clock = thread_clock_current(key, now);
    if (!clock)
        return 0;
    if (control.sample_period_ns)
        thread_seen_active(clock->pid, clock->tid, now);
    if (*rest_place(key) == (rest_mark(key) | RESTS_IN_CALLS))
        return 0;
    thread_clock_advance(clock, key, now);
    clock->flags = 0;
    if (rest_decide(clock, key, now))
        return 0;
    __u32 state = task->__state;
    clock->flags = state & TASK_IS_STOPPED ? PD_STOPPED : 0;
    if (is_preempted || !state) {
        throttling_note(clock, task, true);
        clock->state = PD_RUNNABLE;
        return 0;
    }
    stack_keep(clock, key, now);
    wait_subject_keep(clock, key);
    ORDER(); /* another CPU may be waking it already */
    clock->state = PD_BLOCKED;
    return 0;
}

/* A thread that is still said to be blocked was woken before it had left its CPU. */
static __always_inline void thread_gets_cpu(struct task_struct *task, __u64 now)
{
    __u32 key = task->pid;
    struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &key);
    if (!clock || clock->has_rested)
        return;
    lock_wait_end(clock);
    __u64 weight_ns = stretch_end(clock, PD_RUNNABLE, less(now, clock->since_ns), now);
    if (RARELY(weight_ns)) {
        throttling_note(clock, task, false);
        struct pd_episode *episode = bpf_ringbuf_reserve(&episodes, sizeof *episode, 0);
        if (episode) {
            episode_fill(episode, clock, PD_RUNNABLE, now);
            episode->weight_ns = weight_ns;
            bpf_ringbuf_submit(episode, wake_if_filling(&episodes));
        }
    }
    clock->state = PD_RUNNING;
    clock->flags = 0;
    clock->since_ns = now;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *previous = (struct task_struct *)arguments[1];
    struct task_struct *next = (struct task_struct *)arguments[2];
    bool leaves = process_is_marked(previous) && !may_rest_on(previous->pid);
    bool arrives = process_is_marked(next) && !is_resting(next->pid);
    if (MOSTLY(!leaves && !arrives))
        return 0;
    __u64 now = bpf_ktime_get_ns();
    if (leaves)
        thread_leaves_cpu((bool)arguments[0], now);
    if (arrives)
        thread_gets_cpu(next, now);
    return 0;
}

/* For a thread that is being woken after a rest. If that is over, the thread has been blocked since
 * then, or it would have been seen. Its stack was not kept. */
static __always_inline void missed_wait_recover(struct thread_clock *clock,
                                                struct task_struct *task)
{
    __u64 since_ns = rest_end_ns(clock->since_ns);
    if (!is_in_foreground(clock) || bpf_ktime_get_ns() < since_ns + PD_LONGEST_QUANTUM_NS)
        return;
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    bool has_descriptor = pd_wait_subject(syscall_of(regs)) == PD_WAITS_ON_DESCRIPTOR;
    clock->descriptor = has_descriptor ? (__s32)syscall_argument(regs, 0) : -1;
    clock->other_descriptor = -1;
    clock->copied_bytes = clock->has_path = clock->has_rested = 0;
    clock->since_ns = since_ns;
    clock->state = PD_BLOCKED;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    if (MOSTLY(!process_is_marked(task)) || is_resting(task->pid))
        return 0;
    __u32 key = task->pid;
    struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &key);
    if (!clock)
        return 0;
    if (RARELY(clock->has_rested))
        missed_wait_recover(clock, task);
    if (clock->state != PD_BLOCKED)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    __u64 length_ns = less(now, clock->since_ns);
    struct thread *thread = thread_find(key);
    if (thread)
        thread->blocked_ns += length_ns;
    __u64 weight_ns = stretch_end(clock, PD_BLOCKED, length_ns, now);
    bool is_lost = length_ns >= clock->quantum_ns && is_long(clock, length_ns, now);
    if (RARELY(weight_ns)) {
        clock->flags |= BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? PD_ON_DISK : 0;
        if (is_in_interrupt(arguments))
            clock->flags |= PD_BY_INTERRUPT;
        else if (bpf_get_current_task_btf()->flags & TASK_IS_KERNEL_THREAD)
            clock->flags |= PD_BY_KERNEL_THREAD;
        waker_send(clock, now);
        is_lost &= !wait_send(clock, address_of(task), address_of((void *)bpf_task_pt_regs(task)),
                              weight_ns, now);
    }
    if (is_lost && thread && thread->unfollowed_until_ns < now)
        thread->unfollowed_until_ns = now;
    lock_wait_end(clock);
    clock->state = PD_RUNNABLE;
    clock->flags = 0;
    clock->since_ns = now;
    throttling_note(clock, task, true);
    return 0;
}

/* The timer that ends a sleep or a timeout has its task's address right after it. After any other
 * timer there is something else, which leads to no blocked thread. */
static __always_inline void timeout_note(__u64 after_timer)
{
    struct task_struct *task = NULL;
    bpf_probe_read_kernel(&task, sizeof(void *), (const void *)after_timer);
    __u32 key = BPF_CORE_READ(task, pid);
    struct thread_clock *clock = key ? bpf_map_lookup_elem(&thread_clocks, &key) : NULL;
    if (clock && (clock->state == PD_BLOCKED || (clock->has_rested && !is_resting(key))) &&
        is_on_kernel_stack(task, after_timer))
        clock->flags |= PD_BY_TIMER;
}

SEC("raw_tp/timer_expire_entry")
int on_coarse_timer(struct bpf_raw_tracepoint_args *context)
{
    timeout_note(context->args[0] + bpf_core_type_size(struct timer_list));
    return 0;
}

/* The scheduler's tick is such a timer, so this also samples the running thread. */
SEC("raw_tp/hrtimer_expire_entry")
int on_timer(struct bpf_raw_tracepoint_args *context)
{
    timeout_note(context->args[0] + bpf_core_type_size(struct hrtimer));
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 key = task->pid;
    __u64 now = bpf_ktime_get_ns();
    epoch_update(now);
    struct thread_clock *clock = key ? thread_clock_current(key, now) : NULL;
    if (!clock)
        return 0;
    if (control.sample_period_ns)
        thread_seen_active(clock->pid, clock->tid, now);
    thread_clock_advance(clock, key, now);
    __u64 weight_ns = clock->unsent_ns[PD_RUNNING];
    /* Ticks come a little early or late. */
    if (weight_ns < clock->quantum_ns - clock->quantum_ns / 8)
        return 0;
    clock->unsent_ns[PD_RUNNING] = 0;
    if (is_of_interest(clock) && episode_is_affordable(clock, now, 0))
        present_stack_send(clock, PD_RUNNING, stack_bytes_wanted(clock), weight_ns, now);
    return 0;
}
