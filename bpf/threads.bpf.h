/* Which threads and processes are the target's, and what is kept for each thread. */
#pragma once

#include "bpf/maps.bpf.h"

/* How far a stack is taken to reach below its top. Other mappings keep 128 MiB from the main one.
 */
enum {
    MAIN_STACK_REACH = 120 << 20,
    THREAD_STACK_REACH = 8 << 20,
};

/* The thread's id as perfdash sees it; 0 if it is outside perfdash's pid namespace. */
static __always_inline __u32 visible_tid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *upid = pid_at_level(pid, control.pid_level);
    if (BPF_CORE_READ(pid, level) < control.pid_level ||
        (__u64)BPF_CORE_READ(upid, ns) != control.pid_namespace)
        return 0;
    return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline void process_mark(struct task_struct *task)
{
    process_marks[(__u32)BPF_CORE_READ(task, tgid) % sizeof process_marks] = 1;
}

/* True for every thread of the target, and for a few others. The idle task is none of them. */
static __always_inline bool process_is_marked(const struct task_struct *task)
{
    __u32 tgid = task->tgid;
    return tgid && process_marks[tgid % sizeof process_marks];
}

HOT struct thread *thread_direct(__u32 key)
{
    struct thread *thread = thread_direct_slot_at(key % PD_THREAD_DIRECT_SLOTS);
    return MOSTLY(thread && thread->direct_key == key) ? thread : NULL;
}

static __always_inline struct thread *thread_find(__u32 key)
{
    struct thread *thread = thread_direct(key);
    return thread || !control.has_hashed_threads ? thread : bpf_map_lookup_elem(&threads, &key);
}

/* For a CPU, in all; 0 on a kernel that does not keep that. */
static __always_inline __u64 read_waiting_ns(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline void read_usage(struct pd_usage *usage)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    usage->running_ns = task->se.sum_exec_runtime;
    usage->waiting_ns =
        bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
    usage->voluntary_switches = task->nvcsw;
    usage->involuntary_switches = task->nivcsw;
    usage->minor_faults = task->min_flt;
    usage->major_faults = task->maj_flt;
}

/* 0 on a kernel that does not count them. */
static __always_inline __u64 read_io_bytes(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return bpf_core_field_exists(task->ioac.rchar) ? task->ioac.rchar + task->ioac.wchar : 0;
}

/* All that a hypervisor has taken from this CPU, which the scheduler leaves out of CPU times. 0 on
 * a kernel that does not. */
static __always_inline __u64 read_stolen_ns(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    if (!bpf_core_field_exists(task->se.cfs_rq) ||
        !bpf_core_field_exists(struct rq, prev_steal_time_rq))
        return 0;
    return task->se.cfs_rq->rq->prev_steal_time_rq;
}

/* The first review comes early by chance and is charged in full, so that threads which each cost
 * less than a review still add up to the truth. */
static __always_inline void budget_init(struct thread *thread)
{
    struct budget *budget = &thread->budget;
    __builtin_memset(budget, 0, sizeof *budget);
    budget->reviewed_ns = bpf_ktime_get_ns();
    read_usage(&budget->usage);
    budget->stolen_ns = read_stolen_ns();
    thread->review_at_cost_ns = pd_mix(budget->reviewed_ns, 0) % PD_REVIEW_NS;
    budget->reviewed_cost_ns = thread->review_at_cost_ns - PD_REVIEW_NS;
}

VERIFIED_ONCE int thread_create(__u32 key)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    __u32 pid = visible_pid(task);
    const __u32 *exec_id = bpf_map_lookup_elem(&processes, &pid);
    const union blank *blank = blank_at(0);
    /* Until every probe is in place, a span could be seen to begin and not to end. */
    if (!exec_id || !blank || !bpf_map_lookup_elem(&ready_exec_ids, exec_id))
        return 0;
    struct thread *thread = thread_direct_slot_at(key % PD_THREAD_DIRECT_SLOTS);
    if (thread && !__sync_val_compare_and_swap(&thread->direct_key, 0, key)) {
        /* From `place` on, all is written before it is read. */
        __builtin_memset(&thread->cost_ns, 0,
                         offsetof(struct thread, place) - offsetof(struct thread, cost_ns));
    } else {
        control.has_hashed_threads = 1;
        bpf_map_update_elem(&threads, &key, blank, BPF_ANY);
        thread = bpf_map_lookup_elem(&threads, &key);
    }
    if (!thread) {
        lose(PD_LOST_THREADS);
        return 0;
    }
    process_mark(task);
    thread->pid = pid;
    thread->tid = visible_tid(task);
    thread->exec_id = *exec_id;
    thread->key_seed = pd_stack_key(*exec_id, 0);
    thread->rng = thread->key = key;
    budget_init(thread);
    bool is_main = thread->tid == pid;
    thread->stack_top = stack_top_of(task, is_main);
    thread->stack_reach = is_main ? MAIN_STACK_REACH : THREAD_STACK_REACH;
    return 1;
}

static __always_inline struct thread *thread_current(void)
{
    __u32 key = bpf_get_current_task_btf()->pid;
    /* With one way out, since the verifier follows each of them to the end. */
    if (!thread_find(key))
        thread_create(key);
    return thread_find(key);
}

static __always_inline __u64 scratch_text_id(const struct thread *thread)
{
    return 1ULL << 32 | thread->tid;
}

static __always_inline void thread_forget(__u32 key)
{
    struct thread *thread = thread_find(key);
    if (!thread)
        return;
    __u64 text_id = scratch_text_id(thread);
    bpf_map_delete_elem(&texts, &text_id);
    if (thread->direct_key)
        FRESH(thread->direct_key) = 0;
    else
        bpf_map_delete_elem(&threads, &key);
}

static __always_inline bool on_own_stack(const struct thread *thread, __u64 address)
{
    return thread->stack_top - address < thread->stack_reach;
}

/* What to add to a statistical counter that stands at `count`: mostly 0, once it is large. */
static __always_inline __u64 sample_weight(struct thread *thread, __u64 count)
{
    if (RARELY(count <= PD_EXACT_COUNT))
        return 1;
    thread->rng = thread->rng * 1664525 + 1013904223;
    return RARELY(thread->rng < 0xffffffffU / PD_SAMPLE_EVERY) ? PD_SAMPLE_EVERY : 0;
}

/* False if the ring is full. */
static __always_inline bool send_notice(struct pd_notice *notice, bool urgent)
{
    notice->at_ns = bpf_ktime_get_ns();
    __u64 flags = urgent ? BPF_RB_FORCE_WAKEUP : wake_if_filling(&notices);
    if (bpf_ringbuf_output(&notices, notice, sizeof *notice, flags) == 0)
        return true;
    lose(PD_LOST_PROCESS_EVENTS);
    return false;
}
